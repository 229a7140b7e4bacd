#include "sandbox/meter/tmpfs_gauge.hpp"

#include <dirent.h>
#include <sys/statfs.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"

namespace sbx {
namespace {

std::uint64_t gauge_one(int mount, Limit bytes, Limit inodes, LimitSet& hit) {
  struct statfs space {};
  check(fstatfs(mount, &space), "measure a tmpfs");
  if (space.f_bfree == 0) hit.add(bytes);
  if (space.f_ffree == 0) hit.add(inodes);
  return (space.f_blocks - space.f_bfree) * space.f_bsize;
}

bool search_for_size(int parent, const std::string& name, std::uint64_t size, int levels) {
  const Fd directory = try_open(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!directory) return false;
  for (const auto& entry : try_list_directory(directory.get())) {
    if (entry.type == DT_DIR) {
      if (levels > 0 && search_for_size(directory.get(), entry.name, size, levels - 1)) return true;
    } else if (entry.type == DT_REG) {
      const auto status = try_status(directory.get(), entry.name, AT_SYMLINK_NOFOLLOW);
      if (status && static_cast<std::uint64_t>(status->st_size) == size) return true;
    }
  }
  return false;
}

}  // namespace

std::uint64_t gauge_tmpfs(const RootMounts& root, LimitSet& hit) {
  const std::uint64_t in_out = gauge_one(root.out.get(), Limit::kOut, Limit::kOutInodes, hit);
  return gauge_one(root.scratch.get(), Limit::kScratch, Limit::kScratchInodes, hit) + in_out -
         std::min(in_out, root.planted_bytes);
}

bool holds_file_of_size(const RootMounts& root, std::uint64_t size) {
  constexpr int kLevels = 4;
  return search_for_size(root.out.get(), ".", size, kLevels) ||
         search_for_size(root.scratch.get(), ".", size, kLevels);
}

}  // namespace sbx
