// What a job would hold if it broke out of the sandbox, and what the caller holds. Found by stat
// and group membership only: nothing is run, and no socket is connected to.
#pragma once

#include <string>
#include <vector>

namespace sbx {

struct Asset {
  std::string kind;  // "home", "group" or "socket"
  std::string name;
  bool reachable = false;  // for the caller's identity
  std::string gives;
};

struct EscapeReach {
  unsigned caller_uid = 0;
  bool job_is_caller = false;  // otherwise the job has an id of its own, which reaches none of them
  std::vector<Asset> assets;   // those that exist on this host
};

EscapeReach survey_escape_reach();

}  // namespace sbx
