#include "launcher/spawn/host_identity.hpp"

#include <array>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

struct IdRange {
  unsigned first;
  unsigned size;
};

// The first is unassigned by convention. The second serves containers that have only 65,536 ids.
constexpr std::array kBorrowedIds = {IdRange{1'900'000'000, 16'777'216}, IdRange{40'000, 20'000}};

bool map_covers(std::string_view map, std::uint64_t id) {
  for (const std::string_view line : split(map, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() != 3) continue;
    const std::uint64_t first = leading_number(fields[0]).value_or(0);
    if (id >= first && id - first < leading_number(fields[2]).value_or(0)) return true;
  }
  return false;
}

// /proc belongs to the host's root, whatever a user namespace calls that user.
bool is_host_root() {
  constexpr uid_t kUnmapped = 65534;
  const auto proc = try_status(AT_FDCWD, "/proc");
  return !proc || (proc->st_uid == geteuid() && proc->st_uid != kUnmapped);
}

}  // namespace

HostIdentity choose_host_identity(const std::string& proc_directory) {
  if (geteuid() == 0) {
    // The kernel numbers the namespaces that exist from 0xF0000000 up, across all containers.
    Fd lease = open_file(AT_FDCWD, proc_directory + "/ns/user", O_RDONLY);
    const auto number = static_cast<unsigned>(status_of(lease.get()).st_ino & 0x0FFFFFFFU);
    const std::string uids = try_read_file(AT_FDCWD, "/proc/self/uid_map").value_or("");
    const std::string gids = try_read_file(AT_FDCWD, "/proc/self/gid_map").value_or("");
    for (const IdRange& range : kBorrowedIds) {
      const unsigned id = range.first + number;
      if (number < range.size && map_covers(uids, id) && map_covers(gids, id)) {
        return {id, id, true, std::move(lease)};
      }
    }
  }
  if (is_host_root()) {
    fail(ErrorCode::kHostUnfit,
         "the caller is the host's root, and its user namespace maps no unprivileged id for the "
         "job; "
         "run sbx-exec as an ordinary user, or outside that namespace");
  }
  return {geteuid(), getegid()};
}

std::vector<unsigned> supplementary_groups() {
  std::vector<gid_t> groups(check(getgroups(0, nullptr), "list the groups"));
  groups.resize(
      check(getgroups(static_cast<int>(groups.size()), groups.data()), "list the groups"));
  return groups;
}

void map_identity(const std::string& proc_directory, unsigned inside,
                  const HostIdentity& identity) {
  const Fd process = open_file(AT_FDCWD, proc_directory, O_PATH | O_DIRECTORY);
  write_setting(process.get(), "uid_map", formatted("{} {} 1", inside, identity.uid));
  // The price of an unprivileged map. Root's sandbox keeps setgroups, to clear root's groups.
  if (!identity.borrowed) write_setting(process.get(), "setgroups", "deny");
  write_setting(process.get(), "gid_map", formatted("{} {} 1", inside, identity.gid));
}

}  // namespace sbx
