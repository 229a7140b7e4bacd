// Globs over relative paths: `*`, `?` and `[...]` stay within a directory, and `**` crosses.
// A wildcard matches no hidden name. Matching takes time in proportion to pattern times path.
#pragma once

#include <string_view>

namespace sbx {

enum class LetterCase { kExact, kIgnored };

bool is_glob(std::string_view pattern);
bool glob_matches(std::string_view pattern, std::string_view path,
                  LetterCase letter_case = LetterCase::kExact);
// Whether some path below `directory` could match.
bool glob_leads_through(std::string_view pattern, std::string_view directory,
                        LetterCase letter_case = LetterCase::kExact);

}  // namespace sbx
