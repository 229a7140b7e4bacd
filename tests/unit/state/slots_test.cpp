#include "state/slots.hpp"

#include "catch.hpp"

namespace {

std::uint64_t first_cpu(const std::vector<sbx::CpuRange>& busy, std::uint64_t cpus,
                        std::uint64_t preferred) {
  std::vector<sbx::JournalName> held;
  for (const sbx::CpuRange& range : busy) held.push_back({.cpus = range});
  return sbx::least_used_cpus(held, {.cpus = cpus, .available_cpus = 8, .preferred_cpu = preferred})
      .first;
}

}  // namespace

TEST_CASE("a job alone stays where the scheduler put its launcher") {
  CHECK(first_cpu({}, 2, 5) == 5);
}

TEST_CASE("concurrent jobs get the least used CPUs, wrapping around") {
  CHECK(first_cpu({{0, 2}}, 2, 0) == 2);
  CHECK(first_cpu({{1, 6}}, 2, 3) == 7);
  CHECK(first_cpu({{0, 8}, {6, 4}}, 4, 0) == 2);
}
