#include "launcher/spawn/placement.hpp"

namespace sbx {

cpu_set_t current_cpu() {
  cpu_set_t set{};
  CPU_SET(sched_getcpu(), &set);
  return set;
}

void move_off(pid_t task, const cpu_set_t& busy) {
  cpu_set_t allowed{};
  cpu_set_t others{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) < 0) return;
  CPU_AND(&others, &allowed, &busy);
  CPU_XOR(&others, &allowed, &others);
  if (sched_setaffinity(task, sizeof others, &others) == 0) {
    sched_setaffinity(task, sizeof allowed, &allowed);
  }
}

}  // namespace sbx
