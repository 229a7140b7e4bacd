#include "base/glob.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace sbx {
namespace {

// Spells `**.csv` as `**/*.csv` and `a**` as `a*/**`, so that `**` is always a whole component.
std::vector<std::string> glob_components(std::string_view pattern) {
  std::vector<std::string> components;
  for (std::string_view piece : split(pattern, '/')) {
    if (piece != "**" && piece.starts_with("**")) {
      components.emplace_back("**");
      piece.remove_prefix(1);
    }
    const bool ends_crossing = piece != "**" && piece.ends_with("**");
    components.emplace_back(piece);
    if (ends_crossing) components.emplace_back("**");
  }
  return components;
}

// Element i says whether the first i components can consume all of `path`.
std::vector<bool> positions_after(std::string_view pattern, std::string_view path,
                                  LetterCase letter_case) {
  const std::vector<std::string> components = glob_components(pattern);
  const int flags =
      FNM_PERIOD | FNM_NOESCAPE | (letter_case == LetterCase::kIgnored ? FNM_CASEFOLD : 0);
  const auto skip_empty_crossings = [&](std::vector<bool>& reached) {
    for (std::size_t at = 0; at < components.size(); ++at) {
      if (reached[at] && components[at] == "**") reached[at + 1] = true;
    }
  };
  std::vector<bool> reached(components.size() + 1);
  reached[0] = true;
  skip_empty_crossings(reached);
  for (const std::string_view piece : split(path, '/')) {
    const std::string name(piece);
    std::vector<bool> next(reached.size());
    for (std::size_t at = 0; at < components.size(); ++at) {
      if (!reached[at]) continue;
      if (components[at] == "**") {
        next[at] = next[at] || !name.starts_with('.');
      } else if (components[at] == name ||
                 fnmatch(components[at].c_str(), name.c_str(), flags) == 0) {
        next[at + 1] = true;
      }
    }
    reached = std::move(next);
    skip_empty_crossings(reached);
  }
  return reached;
}

}  // namespace

bool is_glob(std::string_view pattern) {
  return pattern.find_first_of("*?[") != std::string_view::npos;
}

bool glob_matches(std::string_view pattern, std::string_view path, LetterCase letter_case) {
  return positions_after(pattern, path, letter_case).back();
}

bool glob_leads_through(std::string_view pattern, std::string_view directory,
                        LetterCase letter_case) {
  const std::vector<bool> reached = positions_after(pattern, directory, letter_case);
  return std::find(reached.begin(), reached.end() - 1, true) != reached.end() - 1;
}

}  // namespace sbx
