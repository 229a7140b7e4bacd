// The payloads of the frames.
#pragma once

#include <string>
#include <vector>

#include "protocol/codec.hpp"
#include "protocol/outcome.hpp"

namespace sbx::vm {

// START
struct Start {
  std::string seed;
  Nanoseconds time_of_day = 0;
  std::uint64_t order_offset = 0;
  std::uint64_t order_length = 0;
};

// The first STATUS. The second has no payload.
struct Running {
  std::string executable;
  Enforcement enforcement;
};

// EXIT
struct Ended {
  bool signalled = false;
  int status = 0;  // the exit code, or the signal
  Limit limit = Limit::kNone;
  std::vector<Limit> limits_hit;
  Usage usage;
  std::vector<Denial> denials;
  LogCount stdout_log;
  LogCount stderr_log;
  std::uint64_t input_taken = 0;  // bytes of standard input
};

// ERROR
struct Refused {
  ErrorCode code = ErrorCode::kOther;
  std::string cause;
  std::string fix;
};

constexpr std::size_t kLongestRefusal = 4096;

// Standard input has a port of its own. The host sends a page, as a text field, and the guest
// answers with one byte once the job has read all of it. An empty page is the end.
constexpr std::size_t kInputPage = 4096;

template <typename Codec>
void members(Codec& codec, Start& start) {
  codec(start.seed, start.time_of_day, start.order_offset, start.order_length);
}

template <typename Codec>
void members(Codec& codec, Running& running) {
  Enforcement& layers = running.enforcement;
  codec(running.executable, layers.mechanism, layers.limits_cpu_rate, layers.apparmor,
        layers.confinement.landlock_abi, layers.confinement.seccomp);
}

template <typename Codec>
void members(Codec& codec, Ended& ended) {
  Usage& usage = ended.usage;
  codec(ended.signalled, ended.status, ended.limit, ended.limits_hit, usage.wall, usage.cpu,
        usage.peak_memory, usage.peak_tasks, ended.denials, ended.stdout_log.bytes,
        ended.stdout_log.truncated, ended.stderr_log.bytes, ended.stderr_log.truncated,
        ended.input_taken);
}

template <typename Codec>
void members(Codec& codec, Refused& refused) {
  codec(refused.code, refused.cause, refused.fix);
}

}  // namespace sbx::vm
