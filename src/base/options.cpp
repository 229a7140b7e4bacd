#include "base/options.hpp"

#include <algorithm>
#include <optional>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

[[noreturn]] void refuse_unknown_option(std::string_view typed, const std::vector<Option>& options,
                                        const OptionDialect& dialect) {
  // Compared without the dashes, which would make any two short names look alike.
  const std::string_view word = typed.substr(std::min(typed.find_first_not_of('-'), typed.size()));
  std::vector<std::string> words;
  std::optional<std::string> meant;
  for (const Option& option : options) {
    const std::string& known = words.emplace_back(option.name.substr(2));
    if (!word.empty() && (known.starts_with(word) || word.starts_with(known))) meant = known;
  }
  if (!meant && word.size() > 1) meant = nearest(word, words);
  if (meant) fail("unknown option {}; did you mean --{}?", escaped(typed), *meant);
  fail("unknown option {}; see {} --help", escaped(typed), dialect.program);
}

const Option& long_option(std::string_view name, const std::vector<Option>& options,
                          const OptionDialect& dialect) {
  const auto exact = std::ranges::find(options, name, &Option::name);
  if (exact != options.end()) return *exact;
  const auto abbreviated = [&](const Option& option) { return option.name.starts_with(name); };
  if (!dialect.as_getopt || std::ranges::count_if(options, abbreviated) != 1) {
    refuse_unknown_option(name, options, dialect);
  }
  return *std::ranges::find_if(options, abbreviated);
}

// `attached` is the value in the option's own argument, as in --out=DIR or -oDIR.
void apply_option(const Option& option, std::optional<std::string> attached,
                  const std::vector<std::string>& arguments, std::size_t& at,
                  const OptionDialect& dialect) {
  if (const auto* flag = std::get_if<bool*>(&option.target)) {
    if (attached) fail("{} takes no value", option.name);
    **flag = true;
    return;
  }
  if (!attached && at < arguments.size() &&
      (dialect.as_getopt || !arguments[at].starts_with("--"))) {
    attached = arguments[at++];
  }
  if (!attached || (attached->empty() && !dialect.as_getopt)) {
    fail("{} needs a value; see {} --help", option.name, dialect.program);
  }
  if (const auto* single = std::get_if<std::string*>(&option.target)) {
    **single = *attached;
  } else {
    std::get<std::vector<std::string>*>(option.target)->push_back(*attached);
  }
}

}  // namespace

bool looks_like_option(std::string_view argument) {
  return argument.size() > 1 && argument.starts_with('-');
}

void take_option(const std::vector<std::string>& arguments, std::size_t& at,
                 const std::vector<Option>& options, const OptionDialect& dialect) {
  const std::string& typed = arguments[at++];
  const std::size_t equals = typed.find('=');
  const std::string name = typed.substr(0, equals);
  if (typed.starts_with("--")) {
    const bool has_value = equals != std::string::npos;
    apply_option(long_option(name, options, dialect),
                 has_value ? std::optional(typed.substr(equals + 1)) : std::nullopt, arguments, at,
                 dialect);
    return;
  }
  // -out is a slip for --out, not -o with the value "ut".
  if (std::ranges::count(options, "-" + name, &Option::name) > 0) {
    refuse_unknown_option(name, options, dialect);
  }
  for (std::size_t letter = 1; letter < typed.size(); ++letter) {
    const auto option = std::ranges::find(options, typed[letter], &Option::letter);
    if (option == options.end()) refuse_unknown_option(name, options, dialect);
    if (!std::holds_alternative<bool*>(option->target) && letter + 1 < typed.size()) {
      apply_option(*option, typed.substr(letter + (equals == letter + 1 ? 2 : 1)), arguments, at,
                   dialect);
      return;
    }
    apply_option(*option, std::nullopt, arguments, at, dialect);
  }
}

std::vector<std::string> parse_options(const std::vector<std::string>& arguments,
                                       const std::vector<Option>& options, std::string_view usage,
                                       std::size_t least, std::size_t most,
                                       const OptionDialect& dialect) {
  std::vector<std::string> operands;
  bool options_ended = false;
  for (std::size_t at = 0; at < arguments.size();) {
    if (options_ended || !looks_like_option(arguments[at])) {
      operands.push_back(arguments[at++]);
    } else if (arguments[at] == "--") {
      options_ended = true;
      ++at;
    } else {
      take_option(arguments, at, options, dialect);
    }
  }
  if (operands.size() > most) {
    fail("unexpected '{}'; usage: {} {}", escaped(operands[most]), dialect.program, usage);
  }
  if (operands.size() < least) fail("usage: {} {}", dialect.program, usage);
  return operands;
}

void refuse_unknown_word(std::string_view what, std::string_view typed,
                         const std::vector<std::string>& known) {
  const auto meant = nearest(typed, known);
  fail("unknown {} '{}'; {}", what, escaped(typed),
       meant ? "did you mean '" + *meant + "'?" : "choose from " + join(known, ", "));
}

void print(std::string_view text) { write_all(STDOUT_FILENO, text, "to standard output"); }

void tell(std::string_view line) {
  try_write_all(STDERR_FILENO, formatted("sbx-exec: {}\n", line));
}

}  // namespace sbx
