#include "serve/state_directory.hpp"

#include <sys/file.h>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx::serve {

StateDirectory::StateDirectory(const std::string& path, IfMissing if_missing) : path_(path) {
  if (path.empty()) fail("name the state directory with --state DIR; see sbx-serve --help");
  if (if_missing == IfMissing::kCreate) {
    make_directories(AT_FDCWD, path, 0700);
  } else if (!try_status(AT_FDCWD, database()) && errno == ENOENT) {
    fail("{} holds no state of sbx-serve; `sbx-serve tenant add` creates it", escaped(path));
  }
  const Fd directory = open_file(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  path_ = try_real_path(path).value_or(path);

  const FileStatus status = status_of(directory.get());
  if (status.st_uid != geteuid()) {
    fail("{} belongs to uid {}; run sbx-serve as that user", escaped(path), status.st_uid);
  }
  // Where each user has a group of their own, `mkdir` makes directories group-writable.
  const mode_t others = S_IWOTH | (status.st_gid == getegid() ? 0 : S_IWGRP);
  if ((status.st_mode & others) != 0) {
    fail("others can write to {0}; run `chmod 700 {0}`, or use another --state", escaped(path));
  }
}

// Not a lock file, which invites deleting as stale. Not the state directory either: sbx-exec locks
// its own, and the two may be the same.
Fd StateDirectory::lock_for_serving() const {
  make_directories(AT_FDCWD, work(), 0700);
  Fd lock = open_file(AT_FDCWD, work(), O_RDONLY | O_DIRECTORY);
  // A child of a killed server shares the lock between its clone and its exec.
  const Nanoseconds deadline = now() + kSecond;
  while (flock(lock.get(), LOCK_EX | LOCK_NB) < 0) {
    if (errno != EWOULDBLOCK) check(-1, "lock {}", escaped(path_));
    if (now() > deadline) {
      fail("another sbx-serve is using {}; stop it, or use another --state", escaped(path_));
    }
    sleep_for(10 * kMillisecond);
  }
  return lock;
}

}  // namespace sbx::serve
