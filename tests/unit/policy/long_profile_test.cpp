#include <string>

#include "../catch.hpp"
#include "policy/profile/settings.hpp"

using namespace sbx;

TEST_CASE("dots count against a profile only outside its strings, however those end") {
  const std::string dots(20'000, '.');
  std::string deep = "k";
  for (int depth = 0; depth < 20'000; ++depth) deep += ".\"k\"";
  for (const std::string& line :
       {"a = \"" + dots + "\\\"\"", "a = '" + dots + "\\'", "a = \"\"\"" + dots + "\"\"\"\"",
        "a = '''\n'" + dots + "'''''", "a = \"\" # it's " + dots}) {
    CHECK(read_settings(line, "p").size() == 1);
    CHECK(
        contains(failure_of([&] { read_settings(line + "\n" + deep + " = 1", "p"); }), "too many"));
  }
}
