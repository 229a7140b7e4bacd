#include "sandbox/root/proc_view.hpp"

#include <dirent.h>

#include <map>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "sandbox/root/mounts.hpp"

namespace sbx {
namespace {

// What Node's os.cpus(), psutil and ps read, for a machine the size of the job's limits.
std::map<std::string, std::string> machine_files(const Limits& limits) {
  constexpr std::string_view kNoTicks = "0 0 0 0 0 0 0 0 0 0";
  std::string cpuinfo;
  std::string stat = formatted("cpu  {}\n", kNoTicks);
  for (std::uint64_t cpu = 0; cpu < limits.cpus; ++cpu) {
    cpuinfo += formatted(
        "processor\t: {0}\nmodel name\t: sandbox\ncpu MHz\t\t: 1000.000\nphysical id\t: 0\n"
        "core id\t\t: {0}\ncpu cores\t: {1}\n\n",
        cpu, limits.cpus);
    stat += formatted("cpu{} {}\n", cpu, kNoTicks);
  }
  stat += formatted("intr 0\nctxt 0\nbtime {}\nprocesses 1\nprocs_running 1\nprocs_blocked 0\n",
                    (read_clock(CLOCK_REALTIME) - now()) / kSecond);

  std::string meminfo;
  for (const char* label : {"MemTotal", "MemFree", "MemAvailable"}) {
    meminfo += formatted("{}: {} kB\n", label, limits.memory / 1024);
  }
  for (const char* label :
       {"Buffers", "Cached", "Active", "Inactive", "SwapTotal", "SwapFree", "Shmem", "Slab"}) {
    meminfo += formatted("{}: 0 kB\n", label);
  }
  return {{"cpuinfo", cpuinfo},
          {"stat", stat},
          {"meminfo", meminfo},
          {"uptime", formatted("{}.00 0.00\n", now() / kSecond)},
          {"loadavg", "0.00 0.00 0.00 1/1 1\n"}};
}

// Covers every entry that is neither a process nor a link into one, whatever this kernel offers.
void cover_host_entries(int root, int proc, const Limits& limits) {
  // The covers are made in the mount point's own directory, where /proc hides them.
  const Fd covers = open_file(root, "proc", O_PATH | O_DIRECTORY);
  const auto files = machine_files(limits);
  for (const auto& [name, content] : files) {
    write_all(open_file(covers.get(), name, O_WRONLY | O_CREAT, 0444).get(), content, name);
  }
  make_directories(covers.get(), "empty", 0555);
  open_file(covers.get(), "unreadable", O_WRONLY | O_CREAT, 0);

  attach(proc, root, "proc");
  for (const auto& [name, type] : list_directory(open_file(proc, ".", O_RDONLY).get())) {
    if (type == DT_LNK || leading_number(name)) continue;
    const std::string cover = files.contains(name) ? name : type == DT_DIR ? "empty" : "unreadable";
    attach(clone_mount(covers.get(), cover).get(), proc, name);
  }
  restrict_mount(proc, kReadOnly, Depth::kRecursive);
}

}  // namespace

Fd new_proc(ProcView view) {
  // The job cannot trace init, so this hides PID 1 and with it the launcher's command line.
  MountOptions options = {{"hidepid", "ptraceable"}};
  if (view == ProcView::kProcesses) options.emplace_back("subset", "pid");
  return failing_as(ErrorCode::kNoProc,
                    [&] { return new_filesystem("proc", options, kReadOnly | MOUNT_ATTR_NOEXEC); });
}

void add_proc(int root, const SandboxPlan& plan) {
  const Fd proc = new_proc(plan.proc_view);
  make_directories(root, "proc", 0755);
  if (plan.proc_view == ProcView::kProcesses) return attach(proc.get(), root, "proc");
  cover_host_entries(root, proc.get(), plan.limits);
}

}  // namespace sbx
