#include "sandbox/meter/tracer.hpp"

#include <sys/ptrace.h>

#include <csignal>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace sbx {

bool trace_task(std::uint64_t task) {
  constexpr long kOffspring = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
  return ptrace(PTRACE_SEIZE, static_cast<pid_t>(task), 0L, kOffspring) == 0;
}

bool trace_process(int proc, std::uint64_t pid) {
  bool any = trace_task(pid);  // first, since it may not last as long as a listing takes
  const Fd threads = try_open(proc, formatted("{}/task", pid), O_RDONLY);
  if (!threads) return any;
  for (const DirectoryEntry& thread : try_list_directory(threads.get())) {
    any |= trace_task(leading_number(thread.name).value_or(0));
  }
  return any;
}

void resume_traced(pid_t task, int stop) {
  const int event = stop >> 8;
  const long signal = stop & 0xff;
  const bool suspended = event == PTRACE_EVENT_STOP && signal != SIGTRAP;  // until a SIGCONT
  ptrace(suspended ? PTRACE_LISTEN : PTRACE_CONT, task, 0L, event == 0 ? signal : 0L);
}

}  // namespace sbx
