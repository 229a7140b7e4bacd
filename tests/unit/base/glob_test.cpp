#include "base/glob.hpp"

#include "catch.hpp"

using sbx::glob_leads_through;
using sbx::glob_matches;

TEST_CASE("a star stays within a directory, and a double star crosses") {
  CHECK(glob_matches("*.csv", "a.csv"));
  CHECK_FALSE(glob_matches("*.csv", "d/a.csv"));
  CHECK(glob_matches("**/*.csv", "a.csv"));
  CHECK(glob_matches("**/*.csv", "d/e/a.csv"));
  CHECK(glob_matches("**.csv", "d/e/a.csv"));
  CHECK(glob_matches("d/**", "d/e/a.csv"));
  CHECK_FALSE(glob_matches("d/**", "e/a.csv"));
}

TEST_CASE("wildcards take no hidden name") {
  CHECK_FALSE(glob_matches("*.csv", ".a.csv"));
  CHECK_FALSE(glob_matches("**/*.csv", ".git/a.csv"));
  CHECK(glob_matches(".config/*.csv", ".config/a.csv"));
}

TEST_CASE("a name with brackets matches itself") { CHECK(glob_matches("a[1].csv", "a[1].csv")); }

TEST_CASE("letter case is ignored only on request") {
  CHECK_FALSE(glob_matches("*.csv", "A.CSV"));
  CHECK(glob_matches("*.csv", "A.CSV", sbx::LetterCase::kIgnored));
}

TEST_CASE("a glob leads through the directories that could hold a match") {
  CHECK(glob_leads_through("results/report.json", "results"));
  CHECK(glob_leads_through("**/*.csv", "a/b"));
  CHECK_FALSE(glob_leads_through("results/report.json", "results/report.json"));
  CHECK_FALSE(glob_leads_through("*.csv", "a.csv"));
}
