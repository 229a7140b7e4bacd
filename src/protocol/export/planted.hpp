// What /out held before the job ran. Whatever is still as it was planted is no output.
#pragma once

#include "protocol/inputs.hpp"

namespace sbx {

struct PlantedFile {
  std::string name;
  std::uint64_t size = 0;
  std::string sha256;
  bool is_output = false;  // then writing it counts, even with the same bytes
};

struct Planted {
  // Each is sorted by name.
  std::vector<PlantedFile> files;
  std::vector<InputLink> links;
  std::vector<std::string> directories;
  Nanoseconds at = 0;  // no planted output has a later ctime, and one that the job wrote does
};

template <typename Codec>
void members(Codec& codec, PlantedFile& file) {
  codec(file.name, file.size, file.sha256, file.is_output);
}

template <typename Codec>
void members(Codec& codec, Planted& planted) {
  codec(planted.files, planted.links, planted.directories, planted.at);
}

}  // namespace sbx
