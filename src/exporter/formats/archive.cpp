// Archives are known by their whole signature, so that text which starts with "PK" or "BZh" passes.
#include <array>

#include "exporter/formats/validators.hpp"

namespace sbx {
namespace {

struct ArchiveSignature {
  std::string_view kind;
  std::string_view start;
  std::size_t offset = 0;  // of `more`
  std::string_view more = {};
};

}  // namespace

std::optional<std::string_view> archive_kind(std::string_view head) {
  using namespace std::string_view_literals;
  static constexpr auto kSignatures = std::to_array<ArchiveSignature>({
      {"gzip", "\x1F\x8B\x08"},
      {"zip", "PK\x03\x04"},
      {"zip", "PK\x05\x06"},
      {"zip", "PK\x07\x08"},
      {"tar", "", 257, "ustar\0"sv},
      {"tar", "", 257, "ustar  \0"sv},
      {"bzip2", "BZh", 4, "1AY&SY"},
      {"bzip2", "BZh", 4, "\x17\x72\x45\x38\x50\x90"},
      {"xz", "\xFD\x37zXZ\0"sv},
      {"zstd", "\x28\xB5\x2F\xFD"},
      {"lz4", "\x04\x22\x4D\x18"},
      {"lzip", "LZIP\x01"},
      {"compress", "\x1F\x9D\x90"},
      {"7z", "7z\xBC\xAF\x27\x1C"},
      {"rar", "Rar!\x1A\x07"},
      {"cab", "MSCF\0\0\0\0"sv},
      {"ar", "!<arch>\n", 66, "`\n"},
  });
  for (const auto& [kind, start, offset, more] : kSignatures) {
    if (head.starts_with(start) && head.size() >= offset && head.substr(offset).starts_with(more)) {
      return kind;
    }
  }
  return std::nullopt;
}

}  // namespace sbx
