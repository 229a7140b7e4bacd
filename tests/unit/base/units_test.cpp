#include "base/units.hpp"

#include "../catch.hpp"

using namespace sbx;

TEST_CASE("sizes are binary, in any letter case, with or without a space") {
  for (const char* text : {"256MiB", "256 mib", "256M", "256MB", " 256m ", "268435456", "0.25G"}) {
    CAPTURE(text);
    CHECK(parse_size(text) == 1U << 28U);
  }
  CHECK(parse_size("1.5k") == 1536);
  CHECK(parse_size("0") == 0);
}

TEST_CASE("a bare duration is seconds") {
  CHECK(parse_duration("30") == 30 * kSecond);
  CHECK(parse_duration("500 MS") == 500 * kMillisecond);
  CHECK(parse_duration("2m") == 120 * kSecond);
  CHECK(parse_duration(".1s") == 100 * kMillisecond);
  CHECK(parse_duration("1.5 hours") == 5400 * kSecond);
}

TEST_CASE("what is no quantity is refused") {
  for (const char* text : {"", ".", "-1", "1..2", "1,5", "ten", "5 x", "1e3", "1m30s", "nan"}) {
    CAPTURE(text);
    CHECK(contains(failure_of([&] { parse_size(text); }), "is not a size"));
    CHECK(contains(failure_of([&] { parse_duration(text); }), "is not a duration"));
  }
}

TEST_CASE("a quantity never wraps around") {
  for (const char* text : {"18446744073709551616", "17179869184G", "16777216T", "1025T"}) {
    CAPTURE(text);
    CHECK(contains(failure_of([&] { parse_size(text); }), "more than the largest"));
  }
  for (const char* text : {"18446744074", "366d", "99999999999999999999999ms"}) {
    CAPTURE(text);
    CHECK(contains(failure_of([&] { parse_duration(text); }), "more than the longest"));
  }
}

TEST_CASE("quantities are rounded for messages") {
  CHECK(format_size(0) == "0 B");
  CHECK(format_size(100) == "100 B");
  CHECK(format_size(1536) == "1.5 KiB");
  CHECK(format_size(9U << 20U) == "9 MiB");
  CHECK(format_duration(30 * kSecond) == "30 s");
  CHECK(format_duration(41 * kMillisecond) == "0.04 s");
  CHECK(format_duration(4 * kMillisecond) == "0.004 s");
  CHECK(format_duration(600 * kSecond) == "10 min");
}

TEST_CASE("exact quantities read back as they were") {
  for (const std::int64_t amount : {0L, 1L, 1023L, 8192L, 1'500'000'000L, 3L << 40U}) {
    CHECK(parse_size(exact_size(amount)) == static_cast<std::uint64_t>(amount));
    CHECK(parse_duration(exact_duration(amount)) == amount);
  }
}
