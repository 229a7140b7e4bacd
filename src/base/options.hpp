// Command-line options, for a run, for the subcommands and for sbx-serve.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace sbx {

struct Option {
  std::string_view name;  // "--json"
  // A flag, a value of which the last counts, or a repeatable value.
  std::variant<bool*, std::string*, std::vector<std::string>*> target;
  char letter = '\0';
};

struct OptionDialect {
  std::string_view program = "sbx-exec";
  // Takes an unambiguous abbreviation, and any value, even an empty one or one that starts with
  // "--". Not for a new command: scripts would break whenever an option is added.
  bool as_getopt = false;
};

// Applies the option that starts at arguments[at], and moves `at` past it even if it then fails.
void take_option(const std::vector<std::string>& arguments, std::size_t& at,
                 const std::vector<Option>& options, const OptionDialect& dialect = {});

bool looks_like_option(std::string_view argument);

// For a subcommand: applies the options wherever they stand, and returns the other arguments, of
// which there must be from `least` to `most`. `usage` is what follows the program's name.
//   parse_options(arguments, {{"--json", &json}}, "cancel ID [--json]", 1, 1)
std::vector<std::string> parse_options(const std::vector<std::string>& arguments,
                                       const std::vector<Option>& options, std::string_view usage,
                                       std::size_t least = 0, std::size_t most = 0,
                                       const OptionDialect& dialect = {});

// Fails with the nearest of `known`, or with all of them. `what` is "command", for one.
[[noreturn]] void refuse_unknown_word(std::string_view what, std::string_view typed,
                                      const std::vector<std::string>& known);

// To standard output.
void print(std::string_view text);
// One line to standard error, with our prefix.
void tell(std::string_view line);

}  // namespace sbx
