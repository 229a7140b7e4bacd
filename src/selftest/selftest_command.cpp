#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "selftest/child.hpp"
#include "selftest/commands.hpp"
#include "selftest/results.hpp"

namespace sbx::selftest {
namespace {

constexpr std::string_view kSelftestUsage =
    R"(Usage: sbx-exec selftest [OPTION]... [ID]...
Run the acceptance checks on this host, as you, in a throw-away state directory.
An ID such as S6 or T01 selects its subcases. Exits 1 on FAIL or TEST_SETUP_FAILURE.

  --json                  print the results, their evidence and the host's as JSON
  -v, --verbose           show every step of each check
  --list                  name the checks and run nothing
  --backend namespace|vm  the backend to check (default: namespace)
  --set KEY=VALUE         override a profile key in every job
)";

struct SelftestOptions {
  bool json = false;
  bool verbose = false;
  bool list = false;
  bool help = false;
  std::string backend = "namespace";
  Words settings;
  Words weakened;
  Words ids;
};

std::string one_of(const Words& choices, std::string_view option, const std::string& value) {
  if (std::ranges::count(choices, value) != 0) return value;
  fail("{} takes {}, not {}", option, join(choices, " or "), escaped(value));
}

SelftestOptions parse_selftest_options(const Words& arguments) {
  SelftestOptions options;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& argument = *next++;
    const std::string name = argument.substr(0, argument.find('='));
    const auto value = [&] {
      if (name != argument) return argument.substr(name.size() + 1);
      if (next == arguments.end()) fail("{} needs a value", name);
      return *next++;
    };
    if (argument == "--json") {
      options.json = true;
    } else if (argument == "-v" || argument == "--verbose") {
      options.verbose = true;
    } else if (argument == "--list") {
      options.list = true;
    } else if (argument == "-h" || argument == "--help") {
      options.help = true;
    } else if (name == "--backend") {
      options.backend = one_of({"namespace", "vm"}, name, value());
    } else if (name == "--set") {
      options.settings.push_back(value());
    } else if (name == "--weaken" && hooks::available()) {
      options.weakened.push_back(
          one_of({"seccomp", "readonly", "capabilities", "limits", "exporter", "landlock", "netns"},
                 name, value()));
    } else if (argument.starts_with('-')) {
      fail("selftest has no option {}; see `sbx-exec selftest --help`", escaped(argument));
    } else {
      options.ids.push_back(argument);
    }
  }
  return options;
}

void print_out(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }

// One line that is written over, and only on a terminal.
void show_progress(std::string_view text) {
  if (isatty(STDERR_FILENO) == 1) try_write_all(STDERR_FILENO, formatted("\r\033[K{}", text));
}

void list_checks(const std::vector<const Check*>& checks, bool json) {
  if (json) return print_out(checks_as_json(checks));
  for (const Check* entry : checks) print_out(formatted("{:<18} {}\n", entry->id, entry->name));
}

bool run_checks(const Ledger& ledger, const std::vector<const Check*>& checks,
                const SelftestOptions& options) {
  Session session{.ledger = ledger, .backend = options.backend, .settings = options.settings};
  std::vector<Result> results;
  for (const Check* entry : checks) {
    show_progress(formatted("[{}/{}] {}", results.size() + 1, checks.size(), entry->id));
    const Nanoseconds started = now();
    Verdict verdict = run_check(session, *entry);
    show_progress("");
    if (interruption() != 0) return false;
    results.push_back({entry, std::move(verdict), now() - started});
    if (!options.json) print_out(result_as_text(results.back(), options.verbose));
  }
  print_out(options.json ? results_as_json(session, results) : summary_as_text(results));
  return std::ranges::none_of(results, [](const Result& result) {
    return result.verdict.status == Status::kFail || result.verdict.status == Status::kSetupFailure;
  });
}

}  // namespace
}  // namespace sbx::selftest

namespace sbx {

int selftest_command(const std::vector<std::string>& arguments) {
  const auto options = selftest::parse_selftest_options(arguments);
  if (options.help) {
    selftest::print_out(selftest::kSelftestUsage);
    return 0;
  }
  const selftest::Ledger ledger = selftest::load_ledger();
  const auto checks = selftest::select_checks(ledger, options.ids);
  if (options.list) {
    selftest::list_checks(checks, options.json);
    return 0;
  }
  if (!options.weakened.empty()) setenv("SBX_TEST_WEAKEN", join(options.weakened, ",").c_str(), 1);
  selftest::note_interruptions();
  const bool passed = selftest::run_checks(ledger, checks, options);
  if (const int number = selftest::interruption()) {
    (void)std::signal(number, SIG_DFL);
    (void)std::raise(number);
  }
  return passed ? 0 : 1;
}

}  // namespace sbx
