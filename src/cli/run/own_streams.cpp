#include "cli/run/own_streams.hpp"

#include <algorithm>
#include <climits>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "state/delivery/permissions.hpp"
#include "state/temporaries.hpp"

namespace sbx {
namespace {

std::string directory_of_report(const std::string& path) {
  return parent_of(path).empty() ? "." : std::string(parent_of(path));
}

bool lies_in_destination(const std::string& path, const std::string& destination) {
  return absolute_path(directory_of_report(path)) == absolute_path(destination);
}

[[noreturn]] void fail_report(const std::string& path, int error_number) {
  fail(ErrorCode::kOutputUnwritable,
       "cannot write the report {}: {}; give --report a file in a writable directory",
       escaped(path), error_text(error_number));
}

Failure log_failure(const std::string& path, const Failure& failure) {
  return {ErrorCode::kOutputUnwritable,
          formatted("--log {}: {}", escaped(path), failure.cause()),
          {"give it a file in a writable directory"}};
}

// Why no file could be made at `path`, as an errno, or 0.
int creation_error(const std::string& path, const std::string& destination) {
  if (access((directory_of_report(path) + "/").c_str(), W_OK | X_OK) == 0) return 0;
  const int error_number = errno;
  return error_number == ENOENT && lies_in_destination(path, destination) ? 0 : error_number;
}

}  // namespace

bool is_stream(const std::string& path) {
  const std::string plain = path.starts_with('/') ? absolute_path(path) : "";
  if (plain.starts_with("/dev/std") || plain.starts_with("/dev/fd/") || plain.starts_with("/proc/"))
    return true;
  const auto status = try_status(AT_FDCWD, path);
  return status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode);
}

void check_report_path(const std::string& path, const std::string& destination) {
  const auto status = try_status(AT_FDCWD, path);
  const int missing = status ? 0 : errno;
  if (path.ends_with('/') || (status && S_ISDIR(status->st_mode))) fail_report(path, EISDIR);
  // A descriptor that is not open now could be one of our own by the time of the report.
  const int error_number = is_stream(path) ? missing : creation_error(path, destination);
  if (error_number != 0) fail_report(path, error_number);
}

void prepare_report_path(const std::string& path, const std::string& destination) {
  if (lies_in_destination(path, destination)) make_directories(AT_FDCWD, destination, 0777);
}

void write_report_stream(const std::string& path, std::string_view text, int events) {
  const Fd stream = try_open(AT_FDCWD, path, O_WRONLY | O_APPEND);
  if (!stream || !try_write_all(stream.get(), text)) fail_report(path, errno);
  // Or what is written next after `>FILE 2>&1` would land on the report.
  const FileStatus file = status_of(stream.get());
  for (const int other : {STDOUT_FILENO, STDERR_FILENO, events}) {
    if (other >= 0 && S_ISREG(file.st_mode) && is_same_file(file, status_of(other)))
      lseek(other, 0, SEEK_END);
  }
}

void write_report_file(const std::string& path, std::string_view text,
                       const std::string& attempt_id,
                       const std::function<void(const std::string&)>& announce) {
  const auto directory = try_real_path(directory_of_report(path));
  if (!directory) fail_report(path, errno);
  announce(*directory);
  const std::string temporary = *directory + "/" + temporary_name(attempt_id, 0);
  const Permissions permissions(try_open(AT_FDCWD, *directory, O_PATH).get(),
                                std::string(base_name(path)), false);
  const Fd file =
      try_open(AT_FDCWD, temporary, O_WRONLY | O_CREAT | O_EXCL, permissions.at_creation());
  if (file) permissions.apply(file.get());
  if (file && try_write_all(file.get(), text) && rename(temporary.c_str(), path.c_str()) == 0)
    return;
  const int error_number = errno;
  if (file) unlink(temporary.c_str());
  fail_report(path, error_number);
}

Fd open_log(const std::string& path, const std::string& destination) try {
  // Not by opening it again, which a socket or another user's pipe would refuse.
  if (path.starts_with("/dev/fd/")) {
    return Fd(check(fcntl(writable_descriptor(path.substr(8)), F_DUPFD_CLOEXEC, 3), "copy it"));
  }
  prepare_report_path(path, destination);
  // Non-blocking, so that a FIFO without a reader is an error and no hang.
  Fd log = try_open(AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, 0666);
  check(log.get(), "open it");
  return log;
} catch (const Failure& failure) {
  throw log_failure(path, failure);
}

void check_log_path(const std::string& path, const std::string& destination) try {
  if (path.starts_with("/dev/fd/")) {
    writable_descriptor(path.substr(8));
    return;
  }
  int error_number = 0;
  const auto status = try_status(AT_FDCWD, path);
  if (path.ends_with('/') || (status && S_ISDIR(status->st_mode))) {
    error_number = EISDIR;
  } else if (access(path.c_str(), W_OK) < 0) {
    error_number = errno == ENOENT ? creation_error(path, destination) : errno;
  }
  if (error_number != 0) fail_step("open it", error_number);
} catch (const Failure& failure) {
  throw log_failure(path, failure);
}

int writable_descriptor(const std::string& number) {
  const auto descriptor =
      static_cast<int>(std::min<std::uint64_t>(leading_number(number).value_or(0), INT_MAX));
  // Those that we opened ourselves are close-on-exec, and none that we inherited can be.
  if (std::to_string(descriptor) != number || fcntl(descriptor, F_GETFD) != 0 ||
      (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    fail(
        ErrorCode::kUsage,
        "'{}' is not the number of a descriptor that is open for writing; open one, as with 3>FILE",
        escaped(number));
  }
  return descriptor;
}

}  // namespace sbx
