#include "base/text.hpp"

#include "catch.hpp"

TEST_CASE("escaping keeps text and neutralises everything that a terminal would act on") {
  CHECK(sbx::escaped("Café 抹茶") == "Café 抹茶");
  CHECK(sbx::escaped("a\x1b[2J\n") == "a\\x1b[2J\\x0a");
  CHECK(sbx::escaped("\xc2\x9b") == "\\xc2\\x9b");
  CHECK(sbx::escaped("\xff\xed\xa0\x80") == "\\xff\\xed\\xa0\\x80");
}

TEST_CASE("a labelled number is found only at the start of a line") {
  CHECK(sbx::labelled_number("oom_kill_disable 0\nunder_oom 0\noom_kill 3\n", "oom_kill ") == 3U);
  CHECK(sbx::labelled_number("Name:\tThreads: 9\nThreads:\t2\n", "Threads:") == 2U);
  CHECK_FALSE(sbx::labelled_number("a 1\n", "b "));
}

TEST_CASE("a path is within a directory only at a component's end") {
  CHECK(sbx::is_within("/usr/lib", "/usr"));
  CHECK(sbx::is_within("/usr", "/usr"));
  CHECK(sbx::is_within("/usr", "/"));
  CHECK_FALSE(sbx::is_within("/usr2", "/usr"));
}

TEST_CASE("the nearest word is offered only when it is near") {
  CHECK(sbx::nearest("memroy", {"memory", "tasks"}) == "memory");
  CHECK_FALSE(sbx::nearest("zzzzzz", {"memory", "tasks"}));
}

TEST_CASE("hex goes both ways") {
  CHECK(sbx::from_hex(sbx::to_hex("\xff/a")) == "\xff/a");
  CHECK_FALSE(sbx::from_hex("0g"));
}
