// What the journal and the audit log share. Include it only from a .cpp file: it is slow to
// compile.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <tuple>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "state/state_directory.hpp"

namespace sbx {

using Json = nlohmann::ordered_json;

inline std::string one_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// For a line that may have been damaged. Copying a value that is nested deeply would exhaust the
// stack, so that throws too.
inline Json parse_stored_line(std::string_view text) {
  return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > 32) std::ignore = Json().at(0);  // throws a Json::exception
    return true;
  });
}

[[noreturn]] inline void fail_to_record(const StateDirectory& state, std::string_view what,
                                        int error_number) {
  fail(ErrorCode::kStateUnusable,
       "cannot write the {} in {}: {}; make room there, or set SBX_STATE_DIR", what,
       escaped(state.path()), error_text(error_number));
}

}  // namespace sbx
