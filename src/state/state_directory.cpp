#include "state/state_directory.hpp"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include <csignal>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

// Whether we can write to `path`, or to the nearest directory above it that exists.
bool can_hold_state(std::string_view path) {
  for (; !path.empty() && path != "/"; path = parent_of(path)) {
    if (const auto status = try_status(AT_FDCWD, std::string(path))) {
      return status->st_uid == geteuid() && S_ISDIR(status->st_mode) &&
             access(std::string(path).c_str(), W_OK) == 0;
    }
  }
  return false;
}

std::string temporary_state_path() { return formatted("/tmp/sbx-exec-{}", geteuid()); }

Fd open_private_directory(int parent, const std::string& path, int flags) {
  Fd directory = try_open(parent, path, O_RDONLY | O_DIRECTORY | flags);
  if (directory) return directory;
  make_directories(parent, path, 0700);
  return open_file(parent, path, O_RDONLY | O_DIRECTORY | flags);
}

void require_ours(int directory) {
  const FileStatus status = status_of(directory);
  if (status.st_uid != geteuid()) fail("it belongs to uid {}", status.st_uid);
  if ((status.st_mode & S_IWOTH) != 0) fail("every user may write to it");
}

// Fails where creating the directory, or a file in it, would.
Fd look_at_private_directory(const std::string& path, int flags) {
  Fd directory = try_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | flags);
  if (!directory && errno != ENOENT) fail_step("open " + path, errno);
  if (directory) require_ours(directory.get());
  std::string nearest = path;
  while (!nearest.empty() && !path_exists(nearest)) nearest = std::string(parent_of(nearest));
  struct statfs file_system {};
  check(access(nearest.c_str(), W_OK | X_OK), "write to {}", nearest);
  check(statfs(nearest.c_str(), &file_system), "examine {}", nearest);
  if (file_system.f_type == PROC_SUPER_MAGIC || file_system.f_type == SYSFS_MAGIC) {
    fail("that file system takes no files");
  }
  return directory;
}

}  // namespace

std::string state_directory_path() {
  if (std::string chosen = caller_variable("SBX_STATE_DIR"); !chosen.empty()) {
    return chosen.starts_with('/') ? chosen : try_real_path(".").value_or(".") + "/" + chosen;
  }
  if (const std::string base = caller_variable("XDG_STATE_HOME"); base.starts_with('/')) {
    return base + "/sbx-exec";
  }
  if (const std::string home = caller_variable("HOME"); home.starts_with('/')) {
    if (std::string path = home + "/.local/state/sbx-exec"; can_hold_state(path)) return path;
  }
  return temporary_state_path();
}

StateDirectory::StateDirectory(std::string path, StateAccess access) : path_(std::move(path)) {
  try {
    const int flags = path_ == temporary_state_path() ? O_NOFOLLOW : 0;  // anyone can link in /tmp
    if (access == StateAccess::kLookOnly) {
      directory_ = look_at_private_directory(path_, flags);
      attempts_ = look_at_private_directory(path_ + "/attempts", O_NOFOLLOW);
      return;
    }
    directory_ = open_private_directory(AT_FDCWD, path_, flags);
    require_ours(directory_.get());
    attempts_ = open_private_directory(directory_.get(), "attempts", O_NOFOLLOW);
    require_ours(attempts_.get());
  } catch (const Failure& failure) {
    fail(ErrorCode::kStateUnusable,
         "the state directory {} is unusable: {}; set SBX_STATE_DIR to a writable one of your own",
         escaped(path_), escaped(failure.what()));
  }
}

DirectoryLock::DirectoryLock(int directory) : directory_(directory) {
  if (flock(directory, LOCK_EX | LOCK_NB) == 0) return;

  // Holders keep it for microseconds, unless one was suspended. The alarm ends the wait then.
  constexpr unsigned kPatienceSeconds = 10;
  struct sigaction interrupt {};
  interrupt.sa_handler = [](int /*signal*/) {};
  sigaction(SIGALRM, &interrupt, nullptr);
  sigset_t alarm_only;
  sigemptyset(&alarm_only);
  sigaddset(&alarm_only, SIGALRM);
  sigprocmask(SIG_UNBLOCK, &alarm_only, nullptr);
  alarm(kPatienceSeconds);
  const int error_number = flock(directory, LOCK_EX) == 0 ? 0 : errno;
  alarm(0);
  if (error_number == EINTR) {
    fail(ErrorCode::kStateUnusable,
         "another sbx-exec has held the state directory for {} s; resume or end it",
         kPatienceSeconds);
  }
  if (error_number != 0) fail_step("lock the state directory", error_number);
}

DirectoryLock::~DirectoryLock() { flock(directory_, LOCK_UN); }

}  // namespace sbx
