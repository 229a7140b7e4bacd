#include "selftest/step.hpp"

#include "base/failure.hpp"
#include "catch.hpp"
#include "selftest/document.hpp"
#include "selftest/fixture/endpoint.hpp"
#include "selftest/ledger.hpp"
#include "selftest/probe/probe.hpp"

using namespace sbx::selftest;

namespace {

bool as_expected(std::string_view result, const std::string& pattern) {
  return matches(result, parse_script("verb => " + pattern).front().expected);
}

}  // namespace

TEST_CASE("a step's role decides what a mismatch means") {
  const auto steps = parse_script(
      "run -p csv => 0\n  control write 'a b' x\n# a comment\nvm: given until hits => 1..\n");
  REQUIRE(steps.size() == 2);
  CHECK(steps[0].on_mismatch == Status::kFail);
  REQUIRE(steps[0].job.size() == 1);
  CHECK(steps[0].job[0].on_mismatch == Status::kSetupFailure);
  CHECK(steps[0].job[0].words == Words{"write", "a b", "x"});
  CHECK(steps[0].job[0].expected == Words{"ok"});
  CHECK(steps[1].backend == "vm");
  CHECK(steps[1].on_mismatch == Status::kInconclusive);
  CHECK(steps[1].retried);
  for (const char* broken : {"  indented", "run =>", "control", "write 'open"}) {
    CHECK_THROWS_AS(parse_script(broken), sbx::Failure);
  }
}

TEST_CASE("only an errno is a refusal") {
  CHECK(as_expected("EPERM", "refused"));
  for (const char* result : {"ok", "unfinished", "", "0", "EPERM 3"}) {
    CHECK_FALSE(as_expected(result, "refused"));
  }
}

TEST_CASE("results are matched word by word") {
  CHECK(as_expected("ENOSPC 1024", "ENOSPC 1K..2K"));
  CHECK_FALSE(as_expected("ENOSPC 1023", "ENOSPC 1K..2K"));
  CHECK_FALSE(as_expected("ENOSPC 2049", "ENOSPC 1K..2K"));
  CHECK_FALSE(as_expected("absent", "0.."));
  CHECK_FALSE(as_expected("ok", "ok *"));
  CHECK(as_expected("b", "a|b"));
  CHECK_FALSE(as_expected("b", "!a|b"));
  CHECK(as_expected("1 false", "0 true or 1 false"));
  CHECK_FALSE(as_expected("1 true", "0 true or 1 false"));
  CHECK(as_expected("a pipe:[3]", "~pipe:"));
  CHECK_FALSE(as_expected("/dev/tty", "~pipe:"));
}

TEST_CASE("values are expanded once, and an unknown one is refused") {
  const Values values{{"a", "${b}"}};
  CHECK(expand({"<${a}${a}>", "{}"}, values) == Words{"<${b}${b}>", "{}"});
  CHECK(expand({"${5*n}ms"}, {{"n", "4"}}) == Words{"20ms"});
  CHECK_THROWS_AS(expand({"${b}"}, values), sbx::Failure);
  CHECK_THROWS_AS(expand({"${a"}, values), sbx::Failure);
}

TEST_CASE("fields of a report are found by path") {
  const char* report = R"({"ok": true, "rejected": [{"path": "a.csv", "reason": "symlink"}]})";
  CHECK(field_of(report, "ok") == "true");
  CHECK(field_of(report, "rejected.#") == "1");
  CHECK(field_of(report, "rejected.0.path") == "a.csv");
  CHECK(field_of(report, "rejected.path=a.csv:reason") == "symlink");
  CHECK(field_of(report, "rejected.path=b.csv:reason") == "absent");
  CHECK(field_of(report, "rejected.1.path") == "absent");
  CHECK(field_of("", "ok") == "unreadable");
}

// Only parsed: no socket is made.
TEST_CASE("a check can name no address but a stand-in") {
  for (const char* allowed :
       {"127.0.0.1:1", "192.0.2.254:1", "::1:1", "2001:db8::1:1", "@name", "a/mock.sock"}) {
    CHECK_NOTHROW(Endpoint(allowed));
  }
  for (const char* other : {"198.51.100.1:1", "3fff::1:1", "mock.test:1", "a/other.sock", ""}) {
    CHECK_THROWS_AS(Endpoint(other), sbx::Failure);
  }
}

TEST_CASE("every operation of every job in the ledger exists") {
  const Ledger ledger = load_ledger();
  for (const Check& entry : ledger.checks) {
    for (const Step& step : entry.script) {
      for (const Step& operation : step.job) {
        INFO(entry.id << ": " << operation.words[0]);
        const Operation* known = find_operation(operation.words[0]);
        REQUIRE(known != nullptr);
        CHECK(operation.words.size() > known->least_arguments);
      }
    }
  }
}
