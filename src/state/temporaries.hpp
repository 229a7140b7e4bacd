// The files that delivery stages beside their targets, and that a killed launcher may leave there.
#pragma once

#include <string>

namespace sbx {

// .sbx-ATTEMPT-NUMBER
std::string temporary_name(const std::string& attempt_id, std::size_t number);

// Removes this attempt's temporaries from `directory` itself, following no link on the way there.
// True when none remains.
bool remove_temporaries(const std::string& directory, const std::string& attempt_id);

}  // namespace sbx
