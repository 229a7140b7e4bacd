#include "selftest/runner.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "selftest/fixture/fixture.hpp"
#include "selftest/processes.hpp"

namespace sbx::selftest {
namespace {

void isolate_check(const Check& entry, const std::string& directory) {
  check(chdir(directory.c_str()), "enter {}", escaped(directory));
  umask(022);
  setenv("SBX_STATE_DIR", (directory + "/state").c_str(), 1);
  setenv("XDG_CONFIG_HOME", (directory + "/config").c_str(), 1);
  // Whatever outlives a launcher then becomes this process's child, and is counted.
  check(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans");
  if (entry.private_network) enter_private_network();
}

Verdict conduct(Suite& suite, const Check& entry, const Values& values) {
  isolate_check(entry, values.at("dir"));
  Fixture fixture(suite, entry, values);
  if (fixture.follow(suite.ledger.before_each) && fixture.follow(entry.script)) {
    fixture.follow(suite.ledger.after_each);
  }
  fixture.tidy_up();
  return fixture.verdict();
}

Verdict run_once(Suite& suite, const Check& entry, Values values) {
  values["dir"] = suite.directories.new_directory();
  const auto encoded_verdict = [&] {
    const auto [status, evidence, cause] = conduct(suite, entry, values);
    return formatted("{}{}\n{}", static_cast<char>(status), cause, evidence);
  };
  try {
    const std::string text = ask_child(encoded_verdict, [](TiedChild& child) {
      if (interruption() != 0) child.send(SIGTERM);
    });
    const std::size_t line_end = text.find('\n', 1);
    return {static_cast<Status>(text[0]), text.substr(line_end + 1), text.substr(1, line_end - 1)};
  } catch (const Failure& failure) {
    return {Status::kSetupFailure, failure.what(), failure.what()};
  }
}

}  // namespace

Verdict run_check(Suite& suite, const Check& entry, const Values& overrides) {
  if (!entry.not_applicable.empty()) {
    return {Status::kNotApplicable, entry.not_applicable, entry.not_applicable};
  }
  if (std::ranges::count(entry.backends, suite.backend) == 0) {
    const std::string reason = formatted("only for the {} backend", join(entry.backends, " or "));
    return {Status::kNotApplicable, reason, reason};
  }
  Values values = overrides;
  values.insert(suite.ledger.values.begin(), suite.ledger.values.end());
  // Deadlines are short, to be quick. Where one came too early for a slow host, they grow.
  Verdict verdict;
  for (const char* patience : {"1", "4", "16"}) {
    values["patience"] = patience;
    verdict = run_once(suite, entry, values);
    if (verdict.status != Status::kInconclusive || interruption() != 0) break;
  }
  return verdict;
}

}  // namespace sbx::selftest
