#include "sandbox/root/shared_paths.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "sandbox/root/mounts.hpp"

namespace sbx {
namespace {

// The lines of mountinfo start with a mount's id and its parent's.
bool may_hold_mounts(int directory) {
  struct statx status {};
  check(statx(directory, "", AT_EMPTY_PATH, STATX_MNT_ID, &status), "examine a shared directory");
  const auto mounts = try_read_file(AT_FDCWD, "/proc/self/mountinfo", SIZE_MAX);
  return !mounts || std::ranges::any_of(split(*mounts, '\n'), [&](std::string_view line) {
    return leading_number(line.substr(line.find(' '))) == status.stx_mnt_id;
  });
}

// Landlock's grant for /out reaches all that is mounted below it, so through a bind the job could
// write to the host's FIFOs and connect to its sockets. An overlay's are its own. Empty where the
// kernel makes none, or where it would leave out what is mounted inside.
Fd try_overlay(const SharedPath& shared, int out) try {
  const Fd top = try_open_without_links(AT_FDCWD, shared.path, O_PATH | O_DIRECTORY);
  const Fd below = try_open_beneath(out, shared.name, O_PATH);  // it takes two layers
  if (may_hold_mounts(top.get())) return {};
  const std::string layers = formatted("/proc/self/fd/{}:/proc/self/fd/{}", top.get(), below.get());
  return new_filesystem("overlay", {{"lowerdir", layers}}, kReadOnly);
} catch (const Failure&) {
  return {};
}

}  // namespace

void make_mount_point(const SharedPath& shared, int out) {
  const bool is_file = shared.kind == SharedPath::Kind::kFile;
  const std::string directory(is_file ? parent_of(shared.name) : shared.name);
  if (!directory.empty()) make_directories(out, directory, 0755);
  if (is_file) open_file(out, shared.name, O_WRONLY | O_CREAT | O_EXCL, 0444);
}

void mount_shared(const SharedPath& shared, int out) {
  const Fd mount = shared.kind == SharedPath::Kind::kHostDirectory
                       ? try_overlay(shared, out)
                       : clone_host_tree(shared.path, kReadOnly);
  if (mount) return attach(mount.get(), out, shared.name);
  remove_tree(open_file(out, "./" + std::string(parent_of(shared.name)), O_RDONLY).get(),
              std::string(base_name(shared.name)));
  check(symlinkat(shared.path.c_str(), out, shared.name.c_str()), "link {}", escaped(shared.name));
}

}  // namespace sbx
