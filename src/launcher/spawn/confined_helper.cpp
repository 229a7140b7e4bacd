#include "launcher/spawn/confined_helper.hpp"

#include <sys/mman.h>

#include <array>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/process/identity.hpp"
#include "base/text.hpp"
#include "sandbox/helper_start.hpp"
#include "sandbox/namespaces.hpp"

namespace sbx {
namespace {

// Root's exporter runs as another user, who may not be allowed to execute root's file.
Fd own_executable() {
  Fd file = open_file(AT_FDCWD, "/proc/self/exe", O_RDONLY);
  const FileStatus status = status_of(file.get());
  constexpr mode_t kPublic = S_IROTH | S_IXOTH;
  if (geteuid() != 0 || (status.st_mode & kPublic) == kPublic) return file;
  const Fd copy(check(memfd_create("sbx-exec", MFD_CLOEXEC), "copy sbx-exec for the exporter"));
  copy_range(file.get(), 0, status.st_size, copy.get(), "a copy of sbx-exec");
  return open_file(AT_FDCWD, formatted("/proc/self/fd/{}", copy.get()), O_RDONLY);
}

}  // namespace

ExporterProcess::ExporterProcess(const ExportRules& rules,
                                 const std::vector<std::string>& arguments) {
  Channel exporter_end;
  std::tie(orders_, exporter_end) = Channel::make_pair();
  Pipe records = make_pipe();
  Pipe log = make_pipe();
  fcntl(records.read_end.get(), F_SETPIPE_SZ, 1 << 20);  // only for speed
  // The pipe is the log's bound: what does not fit is dropped.
  fcntl(log.read_end.get(), F_SETPIPE_SZ, 16 << 10);
  for (const Fd* end : {&log.read_end, &log.write_end}) {
    check(fcntl(end->get(), F_SETFL, O_NONBLOCK), "set up the exporter's log");
  }
  const Fd executable = own_executable();
  child_.emplace(kClonedNamespaces, [&] {
    exec_exporter({rules, exporter_end.get(), records.write_end.get(), log.write_end.get(),
                   executable.get(), arguments});
  });
  records_ = std::move(records.read_end);
  log_ = std::move(log.read_end);
}

void ExporterProcess::admit(const HostIdentity& identity) {
  try {
    map_identity(proc_directory_of(child_->pidfd()), kExporterId, identity);
  } catch (const Failure&) {
    if (child_->reap(now() + kSecond)) require_success(0);  // its own cause is the real one
    throw;
  }
  orders_.send({.type = MessageType::kMapped});
}

void ExporterProcess::order(std::string_view encoded_order, int directory) const {
  const Fd file(check(memfd_create("order", MFD_CLOEXEC), "create the exporter's order"));
  write_all(file.get(), encoded_order, "the exporter's order");
  orders_.send({.type = MessageType::kOrder}, {file.get(), directory});
}

void ExporterProcess::require_success(Nanoseconds deadline) {
  const std::optional<int> status = child_->reap(deadline);
  if (status == 0) return;
  if (!status) fail("the exporter did not finish in time; raise lifecycle.export");
  std::array<char, 512> start{};
  const ssize_t size = read(log_.get(), start.data(), start.size());
  fail("the exporter failed with status {}{}", *status,
       size > 0 ? ": " + escaped(trim({start.data(), static_cast<std::size_t>(size)})) : "");
}

}  // namespace sbx
