#include "base/units.hpp"

#include "target.hpp"

void fuzz(std::string_view input) {
  if (std::uint64_t size = 0; succeeds([&] { size = sbx::parse_size(input); })) {
    require(size <= sbx::kLargestSize, "a size is in range");
    require(sbx::parse_size(sbx::exact_size(size)) == size, "a size reads back");
    require(!sbx::format_size(size).empty(), "a size can be shown");
  }
  if (sbx::Nanoseconds time = 0; succeeds([&] { time = sbx::parse_duration(input); })) {
    require(time >= 0 && time <= sbx::kLongestDuration, "a duration is in range");
    require(sbx::parse_duration(sbx::exact_duration(time)) == time, "a duration reads back");
    require(!sbx::format_duration(time).empty(), "a duration can be shown");
  }
}
