// Tracing the job for one purpose: a traced process waits for init when it dies, even if its parent
// never will, and so its CPU time can be read. No system call is stopped, and no signal changed.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace sbx {

// Traces a task and all that it will start. False if it is traced already, or the host forbids it.
bool trace_task(std::uint64_t task);
// The same for each thread of a process. Returns whether any was new.
bool trace_process(int proc, std::uint64_t pid);

// Lets a task go on as if it were not traced. `stop` is the si_status that waitid() gave.
void resume_traced(pid_t task, int stop);

}  // namespace sbx
