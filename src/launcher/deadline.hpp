// When one budget of the [lifecycle] table is spent.
#pragma once

#include "base/failure.hpp"
#include "base/units.hpp"

namespace sbx {

struct Deadline {
  Nanoseconds at;
  std::string_view key;  // under `lifecycle.`
  Nanoseconds budget;

  [[nodiscard]] Fix fix() const {
    return {formatted("raise lifecycle.{}", key),
            formatted("lifecycle.{}={}", key, exact_duration(std::max(2 * budget, kSecond)))};
  }
  [[nodiscard]] Failure missed(std::string cause) const {
    return {ErrorCode::kBudgetSpent, std::move(cause), fix()};
  }
  void require_time_for(std::string_view work) const {
    if (now() > at) throw missed(formatted("{} took too long", work));
  }
};

}  // namespace sbx
