// What a run must not write to, its inputs aside.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/profile/profile.hpp"
#include "policy/protected/place.hpp"
#include "policy/request.hpp"
#include "protocol/plan.hpp"

namespace sbx {

// It makes no system call: a run that writes nothing never looks at these.
std::vector<ProtectedPath> protected_paths(const Profile& profile, const RunRequest& request,
                                           const std::string& state_directory);

// Those of a plan's `executables` that are the host's.
void add_programs(const std::vector<std::string>& executables, std::vector<ProtectedPath>& paths);

// "the profile of this run", for one.
std::string_view description_of(ProtectedPath::Role role);

// Those paths, as they are when this is made.
class ProtectedFiles {
 public:
  using Role = ProtectedPath::Role;

  explicit ProtectedFiles(const std::vector<ProtectedPath>& paths);

  // The first role that any of the places has.
  std::optional<Role> role_of(const std::vector<Place>& places);

 private:
  struct ProtectedTree {
    Role role;
    Place top;
    std::optional<std::set<FileId>> aliased;  // files that may have a name outside it too
  };

  void add(Role role, const std::string& path);
  void add_state(const std::string& directory);
  const std::set<FileId>& tops_around(const Place& place);
  bool holds(ProtectedTree& tree, const Place& place);

  std::multimap<std::pair<FileId, std::string>, Role> files_;
  std::vector<ProtectedTree> trees_;
  // By directory, since thousands of targets may share one.
  std::map<std::string, std::set<FileId>> tops_around_;
};

}  // namespace sbx
