// The directory that files are delivered to, and what may be replaced there. Nothing here writes.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/plan.hpp"

namespace sbx {

class TargetGuard;

// Links that lead to the destination are the caller's, and are followed. None below it is.
struct Destination {
  std::string existing;  // absolute, without links: the destination or its nearest ancestor
  std::string missing;   // the directories from there to the destination; empty, or ends in '/'
  mutable std::shared_ptr<TargetGuard> guard{};  // made for the first target, and kept for the rest
};

// Throws unless `existing` is a directory that the caller may write to.
Destination find_destination(const Plan& plan);
// The same, and throws if the destination itself is protected.
Destination find_unprotected_destination(const Plan& plan);

// The absolute path of `path` below the destination.
std::string absolute_path(const Destination& destination, std::string_view path);
// `path` below the destination, as the caller would write it; for messages.
std::string shown_path(const Plan& plan, std::string_view path);

// Throws if an artifact at `path` would follow a link or replace what it must not.
void check_target(const Plan& plan, const Destination& destination, const std::string& path);

// The part of that which needs no plan: throws if `destination`, or one of `names` below it, is
// protected.
void check_protected_targets(std::vector<ProtectedPath> paths, const std::string& destination,
                             const std::vector<std::string>& names);

}  // namespace sbx
