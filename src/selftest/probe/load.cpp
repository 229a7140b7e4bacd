// The probe's operations that use time, memory, tasks and descriptors. Each has an end of its own.
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <cstring>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "selftest/probe/probe.hpp"

namespace sbx::selftest {
namespace {

Nanoseconds milliseconds(const std::string& word) {
  return static_cast<Nanoseconds>(amount(word)) * kMillisecond;
}

std::string sleep_a_while(Arguments arguments) {
  sleep_for(milliseconds(arguments[0]));
  return "ok";
}

// Until the check closes the job's input.
std::string hold(Arguments /*unused*/) {
  write_all(STDOUT_FILENO, kHeldMark, "standard output");
  return wait_readable(STDIN_FILENO, now() + 300 * kSecond) ? "ok" : "forgotten";
}

// MILLISECONDS of CPU time, so that a slow or busy host reaches a cutoff as surely as a fast one.
std::string burn(Arguments arguments) {
  const auto used = [] {
    return check(read_clock(CLOCK_PROCESS_CPUTIME_ID), "read the CPU clock");
  };
  const Nanoseconds end = used() + milliseconds(arguments[0]);
  volatile std::uint64_t sum = 0;
  while (used() < end) {
    for (unsigned round = 0; round < 100'000; ++round) sum = sum + round;
  }
  return "ok";
}

// COUNT SIZE, touched and kept.
std::string allocate(Arguments arguments) {
  const std::size_t size = amount(arguments[1]);
  for (std::uint64_t made = 0; made < amount(arguments[0]); ++made) {
    void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return errno_name(errno);
    std::memset(block, 1, size);
  }
  return "ok";
}

// COUNT PATH: how it ended, and the highest descriptor that it got.
std::string open_many(Arguments arguments) {
  std::vector<Fd> files;
  int highest = -1;
  while (files.size() < amount(arguments[0])) {
    Fd file = try_open(AT_FDCWD, arguments[1], O_RDONLY);
    if (!file) return formatted("{} {}", errno_name(errno), highest);
    highest = file.get();
    files.push_back(std::move(file));
  }
  return formatted("ok {}", highest);
}

pid_t start_child(Arguments operation) {
  const pid_t child = fork();
  if (child != 0) return child;
  setsid();  // a kill aimed at the process group would miss it
  try {
    _exit(perform(operation) == "ok" ? 0 : 1);
  } catch (const std::exception&) {
    _exit(1);
  }
}

// COUNT OPERATION...: how it ended, and how many children were started. They are not waited for.
std::string spawn(Arguments arguments) {
  std::uint64_t started = 0;
  for (; started < amount(arguments[0]); ++started) {
    if (start_child(arguments.subspan(1)) < 0)
      return formatted("{} {}", errno_name(errno), started);
  }
  return formatted("ok {}", started);
}

std::string wait_for_children(Arguments /*unused*/) {
  bool all_well = true;
  for (int status = 0; wait(&status) > 0;) all_well = all_well && status == 0;
  return all_well ? "ok" : "failed";
}

// COUNT OPERATION...: one child after another.
std::string in_turn(Arguments arguments) {
  for (std::uint64_t done = 0; done < amount(arguments[0]); ++done) {
    check(start_child(arguments.subspan(1)), "fork");
    if (wait_for_children({}) != "ok") return "failed";
  }
  return "ok";
}

// MILLISECONDS OPERATION...: sleeps afterwards, so that what the operation took stays taken.
std::string keep(Arguments arguments) {
  const std::string result = perform(arguments.subspan(1));
  return result == "ok" ? sleep_a_while(arguments) : result;
}

[[noreturn]] std::string exit_now(Arguments arguments) {
  _exit(static_cast<int>(amount(arguments[0])));
}

constexpr auto kLoadOperations = std::to_array<Operation>({
    {"allocate", 2, allocate},
    {"burn", 1, burn},
    {"exit", 1, exit_now},
    {"hold", 0, hold},
    {"in-turn", 2, in_turn},
    {"keep", 2, keep},
    {"open-many", 2, open_many},
    {"sleep", 1, sleep_a_while},
    {"spawn", 2, spawn},
    {"wait", 0, wait_for_children},
});

}  // namespace

std::span<const Operation> load_operations() { return kLoadOperations; }

}  // namespace sbx::selftest
