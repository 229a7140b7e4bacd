#include "selftest/processes.hpp"

#include <array>
#include <csignal>
#include <cstring>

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

std::string ask_child(const std::function<std::string()>& body,
                      const std::function<void(TiedChild&)>& meanwhile) try {
  // A job under the monitor can have no file in memory. What the child starts may hold the pipe
  // open, so its end is not waited for.
  const Pipe answer = make_pipe();
  check(fcntl(answer.read_end.get(), F_SETFL, O_NONBLOCK), "set up a pipe");
  TiedChild child([&] {
    try {
      write_all(answer.write_end.get(), body(), "the answer");
    } catch (const std::exception& error) {
      try_write_all(answer.write_end.get(), error.what());
      _exit(1);
    }
  });
  std::string text;
  std::array<char, 4096> piece{};
  for (bool ended = false; !ended;) {
    if (meanwhile) meanwhile(child);
    ended = child.reap(now() + 100 * kMillisecond).has_value();
    for (ssize_t size = 0; (size = read(answer.read_end.get(), piece.data(), piece.size())) > 0;) {
      text.append(piece.data(), size);
    }
  }
  if (child.wait() == 0) return text;
  fail("{}", text.empty() ? "a process of the check ended with " + ending_of(child) : text);
} catch (const Failure& failure) {
  fail("{}", escaped(failure.what()));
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
