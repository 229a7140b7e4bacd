// Where a path leads, however it is spelled, and whether or not a file is there yet.
#pragma once

#include <sys/stat.h>

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace sbx {

struct FileId {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  auto operator<=>(const FileId&) const = default;  // NOLINT(modernize-use-nullptr): a false find
};

// All but `missing` describe the anchor: the file itself, or the nearest directory that exists.
struct Place {
  std::string anchor;  // a path to it; empty if the place cannot be reached at all
  FileId id;
  std::string missing;  // the path from there
  mode_t mode = 0;
  std::uint64_t size = 0;
  std::uint64_t names = 0;
  std::uint64_t mount = 0;
  bool is_mount_root = false;

  [[nodiscard]] bool exists() const { return !anchor.empty() && missing.empty(); }
  [[nodiscard]] bool is_file() const { return exists() && S_ISREG(mode); }
  [[nodiscard]] bool is_directory() const { return exists() && S_ISDIR(mode); }
  [[nodiscard]] bool is(const Place& other) const {
    return !anchor.empty() && id == other.id && missing == other.missing;
  }
};

// Follows every link, also one that leads to nothing yet.
Place place_behind(const std::string& path);
// What a write to `path` could change: its own entry, each link from there, and last the end.
std::vector<Place> places_written_by(const std::string& path);

// The directory that holds the anchor, or is it, and each one above.
std::vector<FileId> directories_above(const Place& place);
// Whether the anchor lies in `directory` on their file system, though another mount shows it.
bool is_mounted_from(const Place& place, const Place& directory);

}  // namespace sbx
