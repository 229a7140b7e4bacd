#include "launcher/cpus.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace sbx {

CallerCpus::CallerCpus() {
  cpu_set_t allowed{};
  check(sched_getaffinity(0, sizeof allowed, &allowed), "read the caller's CPUs");
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) numbers_.push_back(cpu);
  }
}

std::uint64_t CallerCpus::current() const {
  return (std::ranges::find(numbers_, sched_getcpu()) - numbers_.begin()) % count();
}

cpu_set_t CallerCpus::set_of(const CpuRange& range) const {
  cpu_set_t set{};
  for (std::uint64_t step = 0; step < range.count; ++step) {
    CPU_SET(numbers_[(range.first + step) % count()], &set);
  }
  return set;
}

}  // namespace sbx
