// A directory takes only read locks, so each contender sets its own and then looks for another's.
// flock would be simpler, but `flock DIR sbx-exec -o DIR` would then wait for itself.
//
// A claim is a lock on the directory, or on one above it where that cannot be opened or descriptors
// would run out. The byte that is locked stands for the path from there down.
#include "state/delivery/turn.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

constexpr std::size_t kMostClaimDescriptors = 32;

struct flock claim_on(std::string_view holder, std::string_view path, short type) {
  constexpr off_t kFirstByte = 0x73627800;
  constexpr unsigned kBytes = 4093;  // the kernel keeps a file's locks in a list
  const std::string below = path_below(path, holder);
  unsigned sum = 0;
  for (const unsigned char letter : ascii_lower(below)) sum = (sum * 131 + letter) % kBytes;
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = below.empty() ? kFirstByte : kFirstByte + 1 + sum,
          .l_len = 1};
}

Fd try_open_for_claim(const std::string& path) {
  Fd directory = try_open_without_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  if (!directory && errno != ENOENT && errno != EACCES && errno != ENOTDIR && errno != ELOOP)
    check(-1, "open {}", escaped(path));
  return directory;
}

std::pair<dev_t, ino_t> identity_of(const Fd& directory) {
  const FileStatus status = status_of(directory.get());
  return {status.st_dev, status.st_ino};
}

}  // namespace

Pause pause_for_at_most(Nanoseconds patience) {
  return [deadline = now() + patience](Nanoseconds duration) {
    if (now() > deadline) fail(ErrorCode::kBusy, "another run is delivering to its directory");
    sleep_for(duration);
  };
}

std::set<std::string> with_ancestors(const std::set<std::string>& directories) {
  std::set<std::string> all;
  for (std::string_view path : directories) {
    while (all.emplace(path).second) path = parent_of(path);
  }
  return all;
}

Turn::Turn(const std::set<std::string>& directories, const Pause& pause) {
  for (Nanoseconds span = kMillisecond;; span = std::min(2 * span, 32 * kMillisecond)) {
    claim(directories);
    if (!is_contested(directories)) return;
    claims_.clear();
    pause(span / 2 + now() / 1000 % 997 * span / 997);  // uneven, or two would meet again
  }
}

void Turn::claim(const std::set<std::string>& directories) {
  std::string_view top = *directories.begin();
  for (const std::string& directory : directories) {
    while (!is_within(directory, top)) top = parent_of(top);
  }
  for (const std::string& directory : directories) {
    std::string holder(claims_.size() < kMostClaimDescriptors ? directory : top);
    Fd opened;
    while (!(opened = try_open_for_claim(holder)) && holder != "/")
      holder = std::string(parent_of(holder));
    check(opened.get(), "lock {}", escaped(directory));
    const auto identity = identity_of(opened);
    const Fd& held = claims_.try_emplace(identity, std::move(opened)).first->second;
    struct flock lock = claim_on(holder, directory, F_RDLCK);
    check(fcntl(held.get(), F_OFD_SETLK, &lock), "lock {}", escaped(directory));
  }
}

bool Turn::is_contested(const std::set<std::string>& directories) const {
  for (const std::string& holder : with_ancestors(directories)) {
    const Fd opened = try_open_for_claim(holder);
    if (!opened) continue;
    // Only the descriptor that holds a lock overlooks it.
    const auto own = claims_.find(identity_of(opened));
    const int descriptor = own == claims_.end() ? opened.get() : own->second.get();
    for (auto directory = directories.lower_bound(holder);
         directory != directories.end() && directory->starts_with(holder); ++directory) {
      if (!is_within(*directory, holder)) continue;
      struct flock lock = claim_on(holder, *directory, F_WRLCK);
      if (fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) return true;
    }
  }
  return false;
}

}  // namespace sbx
