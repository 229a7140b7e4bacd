// Some kernels leave a new task queued behind its parent although another CPU is idle, which would
// turn set-up that is meant to overlap into a sequence. These are hints: failure changes nothing.
#pragma once

#include <sched.h>

namespace sbx {

cpu_set_t current_cpu();

// Moves `task` to a CPU of ours outside `busy`, and leaves it free to move again.
void move_off(pid_t task, const cpu_set_t& busy);

}  // namespace sbx
