#include "selftest/processes.hpp"

#include <csignal>
#include <cstring>
#include <map>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/process/process_stat.hpp"
#include "base/text.hpp"

namespace sbx::selftest {
namespace {

volatile std::sig_atomic_t noted_signal = 0;

}  // namespace

void note_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    (void)std::signal(number, [](int received) { noted_signal = received; });
  }
  // However the caller left them: children must be waited for, and must hear SIGTERM.
  (void)std::signal(SIGCHLD, SIG_DFL);
  unblock_signals();
}

int interruption() { return noted_signal; }

std::string ending_of(Child& child) {
  const std::optional<int> status = child.reap(0);
  if (!status) return "running";
  if (child.fatal_signal() == 0) return std::to_string(*status);
  const char* name = sigabbrev_np(child.fatal_signal());
  return formatted("SIG{}", name != nullptr ? name : "RT");
}

std::string Descendant::name() const {
  return std::string(trim(try_read_file(AT_FDCWD, formatted("/proc/{}/comm", pid)).value_or("")));
}

std::vector<Descendant> descendants_of(pid_t ancestor) {
  std::multimap<pid_t, Descendant> by_parent;
  const Fd proc = open_file(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
  for (const DirectoryEntry& entry : list_directory(proc.get())) {
    const auto pid = leading_number(entry.name);
    if (const auto stat = pid ? read_process_stat(proc.get(), *pid) : std::nullopt) {
      const auto parent = static_cast<pid_t>(stat->parent);
      by_parent.emplace(parent, Descendant{static_cast<pid_t>(*pid), parent, stat->state == 'Z'});
    }
  }
  std::vector<Descendant> found;
  for (std::size_t next = 0;; ancestor = found[next++].pid) {
    while (const auto child = by_parent.extract(ancestor)) found.push_back(child.mapped());
    if (next == found.size()) return found;
  }
}

}  // namespace sbx::selftest
