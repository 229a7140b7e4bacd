// The files that delivery stages beside their targets, and that a killed launcher may leave there.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"

namespace sbx {

// .sbx-ATTEMPT-NUMBER
std::string temporary_name(const std::string& attempt_id, std::size_t number);

// Removes this attempt's temporaries from `directory` itself, following no link on the way there.
// True when none remains.
bool remove_temporaries(const std::string& directory, const std::string& attempt_id);

// The same for temporaries that may be a user's earlier files: they get their kept_name(), and
// their paths are added to `kept`.
bool keep_temporaries(const std::string& directory, const std::string& attempt_id,
                      std::vector<std::string>& kept);

// Whether some were last written before `moment` and some after. Then the first are earlier files,
// of a delivery that was cut off between two renames.
bool temporaries_straddle(const std::vector<std::string>& directories,
                          const std::string& attempt_id, Nanoseconds moment);

// kept-ATTEMPT-NUMBER
std::string kept_name(const std::string& temporary);

// Fails with EEXIST rather than replace anything.
bool rename_to_free_name(int directory, const std::string& from, const std::string& to);

}  // namespace sbx
