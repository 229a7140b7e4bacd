#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "../catch.hpp"
#include "base/glob.hpp"
#include "base/paths.hpp"
#include "protocol/export/paths.hpp"

using namespace sbx;

TEST_CASE("a list of paths answers as its entries would, one by one") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases every time
  const auto path_of = [&](const std::vector<std::string>& names) {
    std::string path;
    for (auto left = 1 + random() % 3; left > 0; --left) {
      path = child_path(path, names[random() % names.size()]);
    }
    return path;
  };
  std::size_t matched = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::string> entries(4);
    for (std::string& entry : entries) {
      entry =
          path_of({"a", "ab", "b.c", "*", "**", "a*", "a**", "**.c", "*.c", "?b", "[ab]", "a["});
    }
    const PathList list(entries);
    const std::string path = path_of({"a", "ab", "b", "b.c", ".c", "[ab]", "a["});
    std::vector<std::size_t> expected;
    bool leads = false;
    for (std::size_t at = 0; at < entries.size(); ++at) {
      if (glob_matches(entries[at], path)) expected.push_back(at);
      leads = leads || glob_leads_through(entries[at], path);
    }
    std::vector<std::size_t> found = list.matching(path);
    std::ranges::sort(found);
    CAPTURE(entries, path);
    REQUIRE(found == expected);
    REQUIRE(list.matches(path) == !expected.empty());
    REQUIRE(list.leads_through(path) == leads);
    matched += found.size();
  }
  CHECK(matched > 500);
}
