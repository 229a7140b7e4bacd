#include "launcher/vm/testimony.hpp"

#include <algorithm>
#include <climits>
#include <csignal>

namespace sbx::vm {
namespace {

constexpr std::size_t kLongestName = 64;
constexpr std::size_t kMostDenials = 32;

bool is_limit(Limit limit) { return static_cast<std::size_t>(limit) < kLimitKeys.size(); }

bool is_plausible(const Running& running) {
  return running.executable.size() < PATH_MAX &&
         running.enforcement.mechanism <= Mechanism::kCgroup2 &&
         running.enforcement.confinement.landlock_abi >= 0 &&
         running.enforcement.apparmor.size() <= kLongestName;
}

bool is_plausible(const Ended& ended) {
  const auto is_short = [](const Denial& denial) {
    return denial.syscall.size() <= kLongestName && denial.detail.size() <= kLongestName &&
           denial.count > 0;
  };
  const bool status_fits = ended.signalled ? ended.status > 0 && ended.status < NSIG
                                           : ended.status >= 0 && ended.status <= UCHAR_MAX;
  return status_fits && is_limit(ended.limit) && std::ranges::all_of(ended.limits_hit, is_limit) &&
         ended.usage.wall >= 0 && ended.usage.cpu >= 0 && ended.denials.size() <= kMostDenials &&
         std::ranges::all_of(ended.denials, is_short);
}

bool is_plausible(const Refused& refused) {
  return refused.code <= ErrorCode::kHostUnfit && refused.cause.size() <= kLongestRefusal &&
         refused.fix.size() <= kLongestRefusal;
}

template <typename Statement>
Statement plausible(const Frame& frame) {
  auto statement = decode<Statement>(frame.payload);
  if (!is_plausible(statement)) fail("a value is out of its range");
  return statement;
}

}  // namespace

void Testimony::feed(std::string_view bytes) try {
  frames_.feed(bytes);
  while (const auto frame = frames_.next()) {
    flow_.admit(*frame);
    phase_ = take(*frame);
  }
} catch (const Failure& failure) {
  throw failure.within("the guest broke the protocol, so it was stopped")
      .or_code(ErrorCode::kVmFailed);
}

Testimony::Phase Testimony::take(const Frame& frame) {
  using enum Phase;
  const auto is = [&](Phase phase, FrameType type) {
    return phase_ == phase && frame.type == type;
  };
  if (is(kSilent, FrameType::kHeartbeat) && frame.payload.empty()) return kAwake;
  if (is(kAwake, FrameType::kStatus)) {
    running_ = plausible<Running>(frame);
    return kRunning;
  }
  if (is(kRunning, FrameType::kExit)) {
    ended_ = plausible<Ended>(frame);
    return kEnded;
  }
  if (is(kEnded, FrameType::kStatus) && frame.payload.empty()) return kComplete;
  if (frame.type == FrameType::kError && phase_ > kSilent && phase_ < kComplete) {
    refused_ = plausible<Refused>(frame);
    return kRefused;
  }
  fail("a frame of type {} came out of turn", static_cast<int>(frame.type));
}

}  // namespace sbx::vm
