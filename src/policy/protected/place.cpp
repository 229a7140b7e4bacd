#include "policy/protected/place.hpp"

#include <sys/sysmacros.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

constexpr std::size_t kMostLinksOnTheWay = 40;  // as the kernel

std::optional<Place> try_existing_place(const std::string& path, int flags) {
  struct statx status {};
  if (statx(AT_FDCWD, path.c_str(), flags, STATX_BASIC_STATS | STATX_MNT_ID, &status) < 0) {
    return std::nullopt;
  }
  return Place{.anchor = path,
               .id = {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino},
               .mode = status.stx_mode,
               .size = status.stx_size,
               .names = status.stx_nlink,
               .mount = status.stx_mnt_id,
               .is_mount_root = (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0};
}

std::string holder_of(std::string_view path) {
  return parent_of(path).empty() ? "." : std::string(parent_of(path));
}

std::optional<std::string> try_next_hop(const std::string& path) {
  const auto target = try_read_link(AT_FDCWD, path);
  return !target || target->starts_with('/') ? target : child_path(holder_of(path), *target);
}

Place resolve_place(std::string path, std::size_t& links) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (auto place = try_existing_place(path, 0)) return *place;
  if (path.empty() || path == "." || path == "/" || errno == ENAMETOOLONG) return {};
  if (const auto next = try_next_hop(path)) {
    return ++links > kMostLinksOnTheWay ? Place{} : resolve_place(*next, links);
  }
  Place place = resolve_place(holder_of(path), links);
  const std::string_view name = base_name(path);
  if (place.anchor.empty() || name == ".") return place;
  if (name != "..") {
    // After a `..`, the way may have come back to what exists.
    const std::string direct = child_path(place.anchor, name);
    const bool came_back = place.exists() && place.anchor != holder_of(path);
    if (came_back && path_exists(direct)) return resolve_place(direct, links);
    place.missing = child_path(place.missing, name);
  } else if (place.missing.empty()) {
    return try_existing_place(place.anchor + "/..", 0).value_or(Place{});
  } else {
    place.missing = std::string(parent_of(place.missing));
  }
  return place;
}

// As /proc/self/mountinfo spells it.
std::string with_octal_escapes(std::string_view path) {
  std::string spelled;
  for (const char letter : path) {
    const bool is_special = std::string_view(" \t\n\\").find(letter) != std::string_view::npos;
    spelled +=
        is_special ? formatted("\\{:03o}", static_cast<unsigned>(letter)) : std::string(1, letter);
  }
  return spelled;
}

// From the root of the anchor's own file system. Lines are ID PARENT DEVICE ROOT MOUNT_POINT ...
std::optional<std::string> path_on_file_system(const Place& place) {
  static const std::string mounts =
      try_read_file(AT_FDCWD, "/proc/self/mountinfo", SIZE_MAX).value_or("");
  const auto real = try_real_path(S_ISLNK(place.mode) ? holder_of(place.anchor) : place.anchor);
  if (!real) return std::nullopt;
  const std::string path = with_octal_escapes(*real);
  for (const std::string_view line : split(mounts, '\n')) {
    if (leading_number(line) != place.mount) continue;
    const auto fields = split(line, ' ');
    if (fields.size() < 5 || !is_within(path, fields[4])) break;
    return child_path(fields[3], path_below(path, fields[4]));
  }
  return std::nullopt;
}

}  // namespace

Place place_behind(const std::string& path) {
  std::size_t links = 0;
  return resolve_place(path, links);
}

std::vector<Place> places_written_by(const std::string& path) {
  std::vector<Place> places;
  for (std::optional hop = path; hop && places.size() <= kMostLinksOnTheWay;
       hop = try_next_hop(*hop)) {
    const auto place = try_existing_place(*hop, AT_SYMLINK_NOFOLLOW);
    if (!place) break;
    places.push_back(*place);
    if (!S_ISLNK(place->mode)) break;
  }
  if (places.size() == 1 && !S_ISLNK(places[0].mode)) return places;
  // The kernel has the last word: a link of /proc leads to its file even if its text does not.
  const Place end = place_behind(path);
  if (places.empty() || !places.back().is(end)) places.push_back(end);
  return places;
}

std::vector<FileId> directories_above(const Place& place) {
  std::vector<FileId> directories;
  if (place.anchor.empty()) return directories;
  std::string path = S_ISDIR(place.mode) ? place.anchor : holder_of(place.anchor);
  std::optional<Place> below;
  while (auto directory = try_existing_place(path, 0)) {
    if (below && below->id == directory->id && below->mount == directory->mount) break;
    directories.push_back(directory->id);
    below = std::move(directory);
    path += "/..";
  }
  return directories;
}

bool is_mounted_from(const Place& place, const Place& directory) {
  if (place.id.device != directory.id.device || place.mount == directory.mount) return false;
  const auto path = path_on_file_system(place);
  const auto top = path_on_file_system(directory);
  return path && top && is_within(*path, *top);
}

}  // namespace sbx
