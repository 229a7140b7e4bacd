#include "sandbox/root/root.hpp"

#include <array>
#include <set>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "sandbox/root/mounts.hpp"
#include "sandbox/root/proc_view.hpp"

namespace sbx {
namespace {

constexpr std::array kDevices = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random",
                                 "/dev/urandom"};
constexpr const char* kOwnTerminal = "/dev/tty";
constexpr unsigned kDeviceAttributes = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC;

// Creates an entry with `create`, which returns as a system call does, and its parents on demand.
template <typename Create>
void create_entry(int root, const std::string& path, Create create) {
  if (create() == 0 || errno == EEXIST) return;
  if (errno == ENOENT) {
    make_directories(root, std::string(parent_of(path)), 0755);
    if (create() == 0) return;
  }
  fail_step("create /" + path, errno);
}

void add_link(int root, const std::string& path, const std::string& target) {
  create_entry(root, path, [&] { return symlinkat(target.c_str(), root, path.c_str()); });
}

void add_file(int root, const std::string& path, std::string_view content) {
  Fd file;
  create_entry(root, path, [&] {
    file = try_open_beneath(root, path, O_WRONLY | O_CREAT | O_TRUNC, 0444);
    return file ? 0 : -1;
  });
  write_all(file.get(), content, path);
}

void add_mount(int root, const std::string& path, int mount) {
  const bool is_directory = S_ISDIR(status_of(mount).st_mode);
  create_entry(root, path, [&] {
    return is_directory ? mkdirat(root, path.c_str(), 0755)
                        : mknodat(root, path.c_str(), S_IFREG | 0444, 0);
  });
  attach(mount, root, path);
}

void add_devices(int root, const HostTrees& trees) {
  for (const std::string device : kDevices)
    add_mount(root, device.substr(1), trees.at(device).get());
  add_link(root, "dev/fd", "/proc/self/fd");
  add_link(root, "dev/stdin", "/proc/self/fd/0");
  add_link(root, "dev/stdout", "/proc/self/fd/1");
  add_link(root, "dev/stderr", "/proc/self/fd/2");
}

// An instance of the job's own, which holds none of the host's terminals. Since the job has its own
// session, /dev/tty too can only mean one of these.
void add_terminals(int root, std::uint64_t most, const HostTrees& trees) {
  try {
    const Fd terminals = new_filesystem(
        "devpts", {{"max", std::to_string(most)}, {"ptmxmode", "600"}}, kDeviceAttributes);
    add_mount(root, "dev/pts", terminals.get());
  } catch (const Failure& failure) {
    throw failure.or_fix({"to do without terminals, --set limits.terminals=0"});
  }
  add_link(root, "dev/ptmx", "pts/ptmx");
  if (trees.contains(kOwnTerminal)) add_mount(root, "dev/tty", trees.at(kOwnTerminal).get());
}

Fd bounded_tmpfs(const SandboxPlan& plan, std::uint64_t bytes, std::uint64_t inodes) {
  return new_filesystem(
      "tmpfs",
      {{"size", std::to_string(bytes)}, {"nr_inodes", std::to_string(inodes)}, {"mode", "755"}},
      kInert | (plan.executable_scratch ? 0 : MOUNT_ATTR_NOEXEC));
}

std::uint64_t inodes_planted_in_tmp(const SandboxPlan& plan) {
  std::set<std::string_view> planted;
  for (const RootEntry& entry : plan.root) {
    for (std::string_view path = entry.path; path.starts_with("/tmp/"); path = parent_of(path)) {
      planted.insert(path);
    }
  }
  return planted.size();
}

// One tmpfs, so that the three share one budget. Its own top ends up covered by /scratch.
Fd add_scratch(int root, const SandboxPlan& plan) {
  constexpr std::array kViews = {"tmp", "dev/shm", "scratch"};
  const std::uint64_t planted = 1 + kViews.size() + inodes_planted_in_tmp(plan);
  Fd scratch = bounded_tmpfs(plan, plan.limits.scratch, plan.limits.scratch_inodes + planted);
  add_mount(root, "scratch", scratch.get());
  for (const std::string view : kViews) {
    const std::string name(base_name(view));
    check(mkdirat(scratch.get(), name.c_str(), view == "scratch" ? 0700 : 01777), "create /{}",
          view);
    add_mount(root, view, clone_mount(scratch.get(), name).get());
  }
  return scratch;
}

Fd add_out(int root, const SandboxPlan& plan) {
  constexpr std::size_t kLongestInlineLink = 127;  // tmpfs gives a longer target a page
  std::uint64_t inodes = plan.limits.out_inodes + 1 + plan.input_directories.size();
  std::uint64_t bytes = plan.limits.out;
  for (const Input& input : plan.inputs) {
    if (!input.linked) continue;
    ++inodes;
    if (("/in/" + input.name).size() > kLongestInlineLink) bytes += getpagesize();
  }
  Fd out = bounded_tmpfs(plan, bytes, inodes);
  add_mount(root, "out", out.get());
  return out;
}

void add_entry(int root, const RootEntry& entry, const HostTrees& trees) {
  const std::string path = entry.path.substr(1);
  switch (entry.kind) {
    case RootEntry::Kind::kDirectory:
      return make_directories(root, path, 0755);
    case RootEntry::Kind::kFile:
      return add_file(root, path, entry.value);
    case RootEntry::Kind::kLink:
      return add_link(root, path, entry.value);
    case RootEntry::Kind::kBind:
      return add_mount(root, path, trees.at(entry.path).get());
  }
}

void copy_inputs(const SandboxPlan& plan, int in, int staged) {
  for (const std::string& directory : plan.input_directories) make_directories(in, directory, 0755);
  std::uint64_t offset = 0;
  for (const Input& input : plan.inputs) {
    const Fd copy = try_open_beneath(in, input.name, O_WRONLY | O_CREAT | O_EXCL,
                                     input.executable ? 0755 : 0644);
    check(copy.get(), "create /in/{}", input.name);
    copy_range(staged, offset, input.size, copy.get(), input.name);
    offset += input.size;
  }
}

void link_inputs(const SandboxPlan& plan, int out) {
  for (const std::string& directory : plan.input_directories)
    make_directories(out, directory, 0755);
  for (const Input& input : plan.inputs) {
    if (input.linked) add_link(out, input.name, "/in/" + input.name);
  }
  // Backdated, so that any change by the job shows in the stamp, however coarse the clock is.
  const timespec earlier = to_timespec(read_clock(CLOCK_REALTIME) - kSecond);
  check(utimensat(out, ".", std::array{earlier, earlier}.data(), 0), "date /out");
}

}  // namespace

void clone_host_trees(const SandboxPlan& plan, HostTrees& trees) {
  for (const char* device : kDevices) trees[device] = clone_host_tree(device, kDeviceAttributes);
  if (plan.limits.terminals > 0 && try_status(AT_FDCWD, kOwnTerminal)) {
    trees[kOwnTerminal] = clone_host_tree(kOwnTerminal, kDeviceAttributes);
  }
  for (const RootEntry& entry : plan.root) {
    if (entry.kind == RootEntry::Kind::kBind && !trees.contains(entry.path)) {
      const bool is_kvm = entry.value == "/dev/kvm";  // for a VMM; no profile can share it
      trees[entry.path] = clone_host_tree(entry.value, is_kvm ? kDeviceAttributes : kReadOnly);
    }
  }
}

RootMounts build_root(const SandboxPlan& plan, const HostTrees& trees) {
  RootMounts job{.root = new_filesystem("tmpfs", {{"mode", "755"}}, kInert)};
  const int root = job.root.get();
  park_root(root);
  add_devices(root, trees);
  if (plan.limits.terminals > 0) add_terminals(root, plan.limits.terminals, trees);
  job.scratch = add_scratch(root, plan);  // before the plan's entries, which may lie below /tmp
  job.out = add_out(root, plan);
  make_directories(root, "in", 0755);
  add_proc(root, plan);  // the kernel allows it only while the host's /proc is still mounted
  for (const RootEntry& entry : plan.root) add_entry(root, entry, trees);
  return job;
}

void finish_root(const SandboxPlan& plan, const RootMounts& root, int staged) {
  if (!plan.inputs.empty() || !plan.input_directories.empty()) {
    copy_inputs(plan, open_file(root.root.get(), "in", O_PATH | O_DIRECTORY).get(), staged);
  }
  link_inputs(plan, root.out.get());
  if (!hooks::weakened("readonly")) restrict_mount(root.root.get(), kReadOnly, Depth::kThisMount);
}

}  // namespace sbx
