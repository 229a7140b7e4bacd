// Keeps --report, --log and --out from destroying a file. Nothing here writes.
#pragma once

#include <vector>

#include "base/failure.hpp"
#include "policy/profile/profile.hpp"
#include "policy/request.hpp"
#include "protocol/plan.hpp"

namespace sbx {

// What is known of the files of a run, which may be one that fails before it has a plan.
struct KnownFiles {
  const ProfileDraft& draft;
  const Plan* plan = nullptr;
  bool run_fails = false;
};

// Both take a report or log that they refuse out of `request`, so that it is not written.
std::vector<Failure> refuse_overwrites(RunRequest& request, const KnownFiles& known);
// Whether a glob delivers a file to their place is known only once the job has run.
std::vector<Failure> refuse_overwrites_by(const std::vector<Artifact>& artifacts,
                                          RunRequest& request);

}  // namespace sbx
