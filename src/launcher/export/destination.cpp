#include "launcher/export/destination.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

[[noreturn]] void refuse_destination(std::string_view shown, std::string_view cause,
                                     ErrorCode code = ErrorCode::kDestinationUnwritable) {
  fail(code, "cannot deliver to {}: {}; choose another directory with --out", shown, cause);
}

void check_writable(const std::string& directory, std::string_view shown) {
  struct statfs file_system {};
  // The final slash makes anything but a directory fail.
  if (access((directory + "/").c_str(), W_OK | X_OK) < 0 ||
      statfs(directory.c_str(), &file_system) < 0) {
    const std::string cause = error_text(errno);
    refuse_destination(shown, formatted("{}: {}", escaped(directory), cause));
  }
  // Root passes access() even there.
  if (file_system.f_type == PROC_SUPER_MAGIC || file_system.f_type == SYSFS_MAGIC) {
    refuse_destination(shown, "that file system takes no files");
  }
}

// What `target` would take the place of, if that is a file that this run was given.
std::optional<std::string_view> protected_role(const Plan& plan, const std::string& path,
                                               const std::string& target) {
  const auto status = try_status(AT_FDCWD, target);  // a link to such a file stays too
  if (!status) return std::nullopt;
  const auto is_target = [&](std::uint64_t device, std::uint64_t inode) {
    return device == status->st_dev && inode == status->st_ino;
  };
  for (const std::string& file : plan.protected_files) {
    const auto profile = try_status(AT_FDCWD, file);
    if (profile && is_target(profile->st_dev, profile->st_ino)) return "the profile";
  }
  const std::vector<std::string>& allow = plan.export_rules.allow;
  for (const Input& input : plan.inputs) {
    if (input.source != target && !is_target(input.device, input.inode)) continue;
    const bool last_result = input.name == path && std::ranges::find(allow, path) != allow.end();
    if (!last_result) return "an input";
  }
  return std::nullopt;
}

}  // namespace

Destination find_destination(const Plan& plan) {
  const std::string shown = escaped(plan.destination);
  std::string path = plan.destination;
  std::string missing;
  for (;;) {
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (const auto real = try_real_path(path.empty() ? "." : path)) {
      check_writable(*real, shown);
      return {*real, missing};
    }
    const std::string_view name = base_name(path);
    if (errno != ENOENT || name.empty() || name == "..")
      refuse_destination(shown, error_text(errno));
    if (try_read_link(AT_FDCWD, path)) refuse_destination(shown, "a link there leads nowhere");
    if (name != ".") missing = formatted("{}/{}", name, missing);
    path = std::string(parent_of(path));
  }
}

std::string absolute_path(const Destination& destination, std::string_view path) {
  return child_path(destination.existing, destination.missing + std::string(path));
}

std::string shown_path(const Plan& plan, std::string_view path) {
  return escaped(child_path(plan.destination, path));
}

void check_target(const Plan& plan, const Destination& destination, const std::string& path) {
  const std::string shown = shown_path(plan, path);
  std::string directory;
  for (const std::string_view name : split(parent_of(path), '/')) {
    directory = child_path(directory, name);
    const auto status =
        try_status(AT_FDCWD, absolute_path(destination, directory), AT_SYMLINK_NOFOLLOW);
    if (!status) return;
    if (S_ISLNK(status->st_mode)) {
      refuse_destination(shown, formatted("{} is a link, and links below the destination are never "
                                          "followed",
                                          shown_path(plan, directory)));
    }
    if (!S_ISDIR(status->st_mode) || directory == parent_of(path)) {
      check_writable(absolute_path(destination, directory), shown);
    }
  }
  const std::string target = absolute_path(destination, path);
  const auto status = try_status(AT_FDCWD, target, AT_SYMLINK_NOFOLLOW);
  if (!status) return;
  if (!S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode)) {
    refuse_destination(shown, S_ISDIR(status->st_mode) ? "a directory is in the way"
                                                       : "a special file is in the way");
  }
  if (const auto role = protected_role(plan, path, target)) {
    refuse_destination(shown, formatted("that would replace {} of this run", *role),
                       ErrorCode::kWouldOverwrite);
  }
}

}  // namespace sbx
