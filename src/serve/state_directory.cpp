#include "serve/state_directory.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx::serve {

StateDirectory state_directory_at(const std::string& path, IfMissing if_missing) {
  if (path.empty()) fail("name the state directory with --state DIR; see sbx-serve --help");
  if (if_missing == IfMissing::kCreate) {
    make_directories(AT_FDCWD, path, 0700);
  } else if (!try_status(AT_FDCWD, path + "/serve.db") && errno == ENOENT) {
    fail("{} holds no state of sbx-serve; `sbx-serve tenant add` creates it", escaped(path));
  }
  const FileStatus status = status_of(open_file(AT_FDCWD, path, O_RDONLY | O_DIRECTORY).get());
  if (status.st_uid != geteuid()) {
    fail("{} belongs to uid {}; run sbx-serve as that user", escaped(path), status.st_uid);
  }
  // Where each user has a group of their own, `mkdir` makes directories group-writable.
  const mode_t others = S_IWOTH | (status.st_gid == getegid() ? 0 : S_IWGRP);
  if ((status.st_mode & others) != 0) {
    fail("others can write to {0}; run `chmod 700 {0}`, or use another --state", escaped(path));
  }
  const std::string real = try_real_path(path).value_or(path);
  return {.database = real + "/serve.db", .work = real + "/work"};
}

}  // namespace sbx::serve
