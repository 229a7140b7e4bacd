// What a job finds in /in and in its working directory, /out. Names are relative to both.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace sbx {

// A regular file.
struct Input {
  // How it appears in the working directory.
  enum class Use {
    kNone,
    kCopy,
    kOutput,  // a copy that export.allow spells out
  };

  std::string name;
  std::string source;  // absolute, without links
  std::uint64_t size = 0;
  std::uint32_t mode = 0644;
  Nanoseconds modified = 0;
  Use use = Use::kNone;
  // The file that was chosen. Staging refuses another, and delivery does not replace it.
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  Nanoseconds changed = 0;  // its ctime, which an edit cannot put back
};

struct InputDirectory {
  std::string name;
  std::uint32_t mode = 0755;
  Nanoseconds modified = 0;
};

// It leads to another input.
struct InputLink {
  std::string name;
  std::string target;
  Nanoseconds modified = 0;
};

// A --ro path that is also at its relative path in the working directory.
struct SharedPath {
  enum class Kind {
    kFile,
    kHostDirectory,
    kCopiedDirectory,  // a guest's, with nothing but files and links in it
  };

  std::string name;
  std::string path;  // in the job's root, without links
  Kind kind = Kind::kFile;
};

// For codec.hpp.
template <typename Codec>
void members(Codec& codec, Input& input) {
  codec(input.name, input.size, input.mode, input.modified, input.use);
}

template <typename Codec>
void members(Codec& codec, InputDirectory& directory) {
  codec(directory.name, directory.mode, directory.modified);
}

template <typename Codec>
void members(Codec& codec, InputLink& link) {
  codec(link.name, link.target, link.modified);
}

template <typename Codec>
void members(Codec& codec, SharedPath& shared) {
  codec(shared.name, shared.path, shared.kind);
}

}  // namespace sbx
