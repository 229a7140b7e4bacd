#include "guest/guest_plan.hpp"

#include "base/paths.hpp"
#include "base/text.hpp"
#include "guest/boot.hpp"

namespace sbx::vm {
namespace {

void make_parents_of(const std::string& path) {
  make_directories(AT_FDCWD, std::string(parent_of(path)), 0755);
}

void unpack_entry(const std::string& path, const VolumeEntry& entry, int volume) {
  if (S_ISDIR(entry.mode)) return make_directories(AT_FDCWD, path, 0755);
  if (S_ISLNK(entry.mode)) {
    check(symlink(entry.target.c_str(), path.c_str()), "create {}", escaped(path));
    return;
  }
  const mode_t mode = (entry.mode & S_IXUSR) != 0 ? 0755 : 0644;
  const Fd copy = open_file(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, mode);
  copy_range(volume, entry.offset, entry.size, copy.get(), path);
}

// At the same path in the guest's own root, where COMMAND may lie, and then in the job's.
void share_entry(const SharedEntry& entry, int volume, JobRoot& root) {
  make_parents_of(entry.path);
  if (entry.kind == RootEntry::Kind::kBind) {
    for (const VolumeEntry& file : entry.files) unpack_entry(entry.path + file.path, file, volume);
    if (entry.path != root.pinned().bundle.path) root.bind(entry.path);
  } else if (entry.kind == RootEntry::Kind::kLink) {
    unpack_entry(entry.path, {.mode = S_IFLNK, .target = entry.value}, volume);
    root.add_link(entry.path, entry.value);
  } else {
    make_directories(AT_FDCWD, entry.path, 0755);
    root.follow(entry.path + "/..");  // as the path did that gave rise to it
  }
}

// Planning reads only the head of a program, for its #! line or its loader.
void unpack_staged_command(const Plan& plan, int volume) {
  constexpr std::uint64_t kHead = 64U << 10U;
  const auto name = plain_relative_path(plan.arguments.at(0));
  std::uint64_t offset = 0;
  for (const Input& input : plan.inputs) {
    if (input.name == name) {
      make_parents_of(absolute_path(input.name));
      const VolumeEntry head{.mode = input.executable ? S_IXUSR : 0U,
                             .size = std::min(input.size, kHead),
                             .offset = offset};
      unpack_entry(input.name, head, volume);
    }
    offset += input.size;
  }
}

}  // namespace

Planned plan_in_guest(const JobOrder& order, int volume) {
  make_directories(AT_FDCWD, "/run/work", 0755);
  check(chdir("/run/work"), "enter the working directory");
  if (order.command_is_staged) unpack_staged_command(order.plan, volume);

  PinnedTrees pinned{.bundle = order.bundle};
  pinned.bundle.tree = order.bundle.path;
  JobRoot root(order.plan.limits.cpus, kGuestState, pinned);
  for (const SharedEntry& entry : order.shared) share_entry(entry, volume, root);
  root.add_pinned();

  Profile profile{.executables = order.programs};
  for (const std::string& variable : order.variables) {
    const std::size_t equals = variable.find('=');
    profile.environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  Planned planned{.plan = order.plan, .command_is_staged = order.command_is_staged};
  plan_command(profile, root, planned);
  return planned;
}

}  // namespace sbx::vm
