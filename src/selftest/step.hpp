// One line of a check's script. The head of ledger.toml describes the language.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sbx::selftest {

using Words = std::vector<std::string>;
using Arguments = std::span<const std::string>;
using Values = std::map<std::string, std::string>;

// In the order of status_name().
enum class Status { kPass, kFail, kInconclusive, kSetupFailure, kSkipped, kNotApplicable };

std::string_view status_name(Status status);

struct Step {
  std::string backend;  // the only one that takes this step, if any
  Status on_mismatch = Status::kFail;
  bool retried = false;
  Words words;
  Words expected;
  std::vector<Step> job;  // what the probe does inside the sandbox that this step starts
};

std::vector<Step> parse_script(std::string_view script);

// Replaces each ${name} or ${5*name}. Fails on one that has no value.
Words expand(const Words& words, const Values& values);

bool matches(std::string_view result, const Words& expected);

// A decimal number, times 2^10 or 2^20 if K or M follows.
std::uint64_t amount(std::string_view word);

}  // namespace sbx::selftest
