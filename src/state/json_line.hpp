// What the journal and the audit log share. Include it only from a .cpp file: it is slow to
// compile.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "state/state_directory.hpp"

namespace sbx {

using Json = nlohmann::ordered_json;

inline std::string one_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

[[noreturn]] inline void fail_to_record(const StateDirectory& state, std::string_view what,
                                        int error_number) {
  fail(ErrorCode::kStateUnusable,
       "cannot write the {} in {}: {}; make room there, or set SBX_STATE_DIR", what,
       escaped(state.path()), error_text(error_number));
}

}  // namespace sbx
