#include "doctor/escape_reach.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/spawn/host_identity.hpp"

namespace sbx {
namespace {

struct Power {
  std::string_view name;
  std::string_view gives;
};

constexpr std::string_view kBySudo = "root, by sudo";
constexpr std::string_view kByContainer = "root, by a privileged container";
constexpr std::string_view kByMachine = "root, by a virtual machine with the host's disks";
constexpr std::string_view kByOwnContainer = "containers and their data, as the caller";

constexpr auto kPowerfulGroups = std::to_array<Power>({
    {"sudo", kBySudo},
    {"wheel", kBySudo},
    {"admin", kBySudo},
    {"docker", kByContainer},
    {"lxd", kByContainer},
    {"incus-admin", kByContainer},
    {"libvirt", kByMachine},
    {"disk", "root, by writing to the disks"},
    {"shadow", "the password hashes"},
});

constexpr auto kSystemSockets = std::to_array<Power>({
    {"/run/docker.sock", kByContainer},
    {"/run/containerd/containerd.sock", kByContainer},
    {"/run/crio/crio.sock", kByContainer},
    {"/run/podman/podman.sock", kByContainer},
    {"/var/lib/incus/unix.socket", kByContainer},
    {"/var/snap/lxd/common/lxd/unix.socket", kByContainer},
    {"/run/libvirt/libvirt-sock", kByMachine},
});

// Below $XDG_RUNTIME_DIR.
constexpr auto kSessionSockets = std::to_array<Power>({
    {"docker.sock", kByOwnContainer},
    {"podman/podman.sock", kByOwnContainer},
    {"bus", "the desktop session and its keyring"},
});

bool caller_is_in(unsigned group) {
  return group == getegid() || std::ranges::count(supplementary_groups(), group) > 0;
}

bool caller_may_write(const FileStatus& status) {
  if (geteuid() == 0) return true;
  const mode_t bit = status.st_uid == geteuid()    ? S_IWUSR
                     : caller_is_in(status.st_gid) ? S_IWGRP
                                                   : S_IWOTH;
  return (status.st_mode & bit) != 0;
}

// A static program has no name service, so groups that only a directory server knows are missed.
void add_powerful_groups(std::vector<Asset>& assets) {
  const std::string groups = try_read_file(AT_FDCWD, "/etc/group").value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    const std::string name(line.substr(0, line.find(':')));
    const auto power = std::ranges::find(kPowerfulGroups, name, &Power::name);
    const auto id = leading_number(line.substr(line.find(':', name.size() + 1) + 1));
    if (power == kPowerfulGroups.end() || !id) continue;
    assets.push_back(
        {"group", name, caller_is_in(static_cast<unsigned>(*id)), std::string(power->gives)});
  }
}

void add_runtime_socket(std::vector<Asset>& assets, const std::string& path, const Power& power) {
  const auto status = try_status(AT_FDCWD, path);
  if (!status || !S_ISSOCK(status->st_mode)) return;
  assets.push_back({"socket", path, caller_may_write(*status), std::string(power.gives)});
}

// Root lends the job another id, unless its own user namespace has no other.
bool job_would_be_caller() {
  const std::string map = try_read_file(AT_FDCWD, "/proc/self/uid_map").value_or("");
  return geteuid() != 0 || (split(map, '\n').size() == 1 && map.ends_with(" 1\n"));
}

}  // namespace

EscapeReach survey_escape_reach() {
  EscapeReach reach{.caller_uid = geteuid(), .job_is_caller = job_would_be_caller()};
  if (const char* home = std::getenv("HOME"); home != nullptr && try_status(AT_FDCWD, home)) {
    reach.assets.push_back({"home", home, true, "the caller's files and keys"});
  }
  add_powerful_groups(reach.assets);
  for (const Power& power : kSystemSockets) {
    add_runtime_socket(reach.assets, std::string(power.name), power);
  }
  if (const char* runtime = std::getenv("XDG_RUNTIME_DIR")) {
    for (const Power& power : kSessionSockets) {
      add_runtime_socket(reach.assets, formatted("{}/{}", runtime, power.name), power);
    }
  }
  return reach;
}

}  // namespace sbx
