// What sbx-exec prints, read into the server's terms. Output of another form throws.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "serve/model.hpp"

namespace sbx::serve {

struct RunReport {
  Outcome outcome;
  std::string executable;
  std::string error;  // for the operator: it may name paths of the host
  std::vector<FileFacts> logs;
  std::vector<FileFacts> artifacts;
};
RunReport parse_report(std::string_view text);

struct ProfileFacts {
  Bytes max_input = 0;
  std::int64_t max_depth = 0;
  Milliseconds deadline = 0;
  std::vector<std::string> read_only;
  std::string image;  // as the profile spells it; empty for none
};
// `image_table` is "vm" or "runtime".
ProfileFacts parse_profile(std::string_view text, const char* image_table);

// A bundle or an image.
struct PinnedObject {
  std::string reference;
  std::vector<std::string> names;
  bool revoked = false;
};
std::vector<PinnedObject> parse_pinned_objects(std::string_view text);

// From `status`: the attempts that have no launcher and are not proved gone.
std::vector<std::string> parse_unproved_attempts(std::string_view text);

}  // namespace sbx::serve
