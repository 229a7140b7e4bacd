#include "doctor/monitor_probes.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "protocol/channel.hpp"
#include "protocol/plan.hpp"
#include "sandbox/identity.hpp"
#include "sandbox/meter/buffers/unix_sockets.hpp"
#include "sandbox/meter/tracer.hpp"

namespace sbx {
namespace {

// With the rights that init has over a job. The child ends with the trial's pid namespace.
bool can_trace_a_job() {
  auto [own_end, job_end] = Channel::make_pair();
  const pid_t job = check(fork(), "fork");
  if (job == 0) {
    nest_as(kJobId, 0, open_file(AT_FDCWD, "/proc", O_PATH).get());
    job_end.send({.type = MessageType::kNested});
    pause();
    _exit(0);
  }
  job_end.close();
  own_end.expect(MessageType::kNested);
  drop_capabilities();
  return trace_task(job);
}

}  // namespace

std::string try_monitor_memory() {
  const auto sockets = Channel::make_pair();
  const bool lists = !list_unix_sockets(open_socket_lister().get()).empty();
  std::string text = "it samples, and of the kernel's memory counts only pipes and sockets";
  if (!lists) text += "; the kernel lacks unix_diag, so every socket counts as full";
  if (!can_trace_a_job()) text += "; ptrace is forbidden here, so every pipe counts as full";
  return text;
}

std::string try_monitor_cpu_time() {
  return can_trace_a_job()
             ? "the monitor counts CPU time, and traces a job that does not wait for its children"
             : "ptrace is forbidden here, so short-lived children that nobody waits for can pass "
               "limits.cpu_time";
}

}  // namespace sbx
