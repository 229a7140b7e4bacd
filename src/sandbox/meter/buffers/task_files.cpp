#include "sandbox/meter/buffers/task_files.hpp"

#include <sys/syscall.h>

#include <cerrno>
#include <string>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

// Asks no file server, which could keep init waiting.
std::optional<struct statx> cached_status(int directory, const std::string& path) {
  struct statx status {};
  constexpr int kFlags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
  if (statx(directory, path.c_str(), kFlags, STATX_TYPE | STATX_INO, &status) < 0) return {};
  return status;
}

}  // namespace

TaskFiles::TaskFiles(int proc, std::uint64_t task, std::string_view status)
    : proc_(proc), task_(task), process_(labelled_number(status, "Tgid:").value_or(0)) {}

std::optional<std::vector<int>> TaskFiles::list() const {
  std::vector<int> descriptors;
  // Unlike fd, it does not pass to root when the task is not dumpable.
  const Fd directory = try_open(proc_, formatted("{}/fdinfo", task_), O_RDONLY);
  if (!directory) return errno == ENOENT ? std::optional(descriptors) : std::nullopt;
  for (const DirectoryEntry& entry : try_list_directory(directory.get())) {
    descriptors.push_back(static_cast<int>(leading_number(entry.name).value_or(0)));
  }
  return descriptors;
}

std::optional<struct statx> TaskFiles::examine(int descriptor) {
  if (auto status = cached_status(proc_, formatted("{}/fd/{}", task_, descriptor))) return status;
  if (errno == ENOENT) {
    errno = EBADF;
    return std::nullopt;
  }
  const Fd file = borrow(descriptor);
  return file ? cached_status(file.get(), "") : std::nullopt;
}

// The filter sees to it that all threads of a process have the same descriptors. Before Linux 6.9
// only the main thread can lend them, and it has none once it has ended.
Fd TaskFiles::borrow(int descriptor) {
  constexpr int kOfThread = O_EXCL;  // PIDFD_THREAD
  if (!pidfd_ && task_ != process_) pidfd_ = Fd(syscall(SYS_pidfd_open, task_, kOfThread));
  if (!pidfd_) pidfd_ = Fd(syscall(SYS_pidfd_open, process_, 0));
  if (!pidfd_) return {};
  Fd file(syscall(SYS_pidfd_getfd, pidfd_.get(), descriptor, 0));
  if (!file && errno == EBADF && task_ != process_) errno = ESRCH;
  return file;
}

}  // namespace sbx
