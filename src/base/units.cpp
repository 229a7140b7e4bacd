#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

struct Unit {
  std::uint64_t factor;
  std::string_view symbol;
  std::string_view other_spellings;
};

constexpr auto kSizeUnits = std::to_array<Unit>({
    {1, "B", "byte bytes"},
    {1ULL << 10U, "KiB", "k kb ki"},
    {1ULL << 20U, "MiB", "m mb mi"},
    {1ULL << 30U, "GiB", "g gb gi"},
    {1ULL << 40U, "TiB", "t tb ti"},
});

constexpr auto kTimeUnits = std::to_array<Unit>({
    {1, "ns", ""},
    {kMillisecond / 1000, "us", ""},
    {kMillisecond, "ms", "msec millisecond milliseconds"},
    {kSecond, "s", "sec secs second seconds"},
    {kSecond * 60, "m", "min mins minute minutes"},
    {kSecond * 3600, "h", "hr hour hours"},
    {kSecond * 3600 * 24, "d", "day days"},
});

std::optional<std::uint64_t> unit_factor(std::string_view typed, std::span<const Unit> units) {
  const std::string lower = ascii_lower(typed);
  for (const Unit& unit : units) {
    if (lower == ascii_lower(unit.symbol) ||
        std::ranges::count(split(unit.other_spellings, ' '), lower) > 0) {
      return unit.factor;
    }
  }
  return std::nullopt;
}

// Empty unless `text` is a decimal number and a unit. Overflow saturates.
std::optional<std::uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units,
                                            std::uint64_t bare_factor) {
  text = trim(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view unit = trim(text.substr(number.size()));
  const auto factor = unit.empty() ? bare_factor : unit_factor(unit, units);
  if (!factor || number.empty() || number == "." || std::ranges::count(number, '.') > 1) return {};

  const std::size_t point = std::min(number.find('.'), number.size());
  std::uint64_t fraction = 0;
  for (std::size_t at = number.size() - 1; at > point; --at) {
    fraction = (fraction + (number[at] - '0') * *factor) / 10;
  }
  const auto whole = point == 0 ? 0 : leading_number(number);
  if (!whole || *whole >= UINT64_MAX / *factor) return UINT64_MAX;
  return *whole * *factor + fraction;
}

std::string exact_quantity(std::uint64_t amount, std::span<const Unit> units) {
  const Unit* best = units.data();
  for (const Unit& unit : units) {
    if (amount >= unit.factor && amount % unit.factor == 0) best = &unit;
  }
  return formatted("{}{}", amount / best->factor, best->symbol);
}

std::string with_decimals(double number, int decimals) {
  std::string text = formatted("{:.{}f}", number, decimals);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const auto bytes = parse_quantity(text, kSizeUnits, 1);
  if (!bytes) fail("'{}' is not a size; write it like 512KiB, 256MiB or 2GiB", escaped(text));
  if (*bytes > kLargestSize) {
    fail("'{}' is more than the largest size, {}", escaped(text), exact_size(kLargestSize));
  }
  return *bytes;
}

Nanoseconds parse_duration(std::string_view text) {
  const auto duration = parse_quantity(text, kTimeUnits, kSecond);
  if (!duration) fail("'{}' is not a duration; write it like 500ms, 30s or 2m", escaped(text));
  if (*duration > static_cast<std::uint64_t>(kLongestDuration)) {
    fail("'{}' is more than the longest duration, {}", escaped(text),
         exact_duration(kLongestDuration));
  }
  return static_cast<Nanoseconds>(*duration);
}

std::string format_size(std::uint64_t bytes) {
  const Unit* best = kSizeUnits.data();
  for (const Unit& unit : kSizeUnits) {
    if (bytes >= unit.factor) best = &unit;
  }
  const double amount = static_cast<double>(bytes) / static_cast<double>(best->factor);
  return formatted("{} {}", with_decimals(amount, 1), best->symbol);
}

std::string format_duration(Nanoseconds duration) {
  constexpr Nanoseconds kMinute = 60 * kSecond;
  if (duration > kMinute && duration % kMinute == 0) return formatted("{} min", duration / kMinute);
  const int decimals = duration < 10 * kMillisecond ? 3 : 2;
  return with_decimals(static_cast<double>(duration) / kSecond, decimals) + " s";
}

std::string exact_size(std::uint64_t bytes) { return exact_quantity(bytes, kSizeUnits); }

std::string exact_duration(Nanoseconds duration) {
  return duration == 0 ? "0s" : exact_quantity(duration, kTimeUnits);
}

}  // namespace sbx
