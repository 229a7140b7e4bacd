#include "serve/runner/scheduler.hpp"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>

#include "base/failure.hpp"

namespace sbx::serve {
namespace {

constexpr Nanoseconds kTick = kSecond;
constexpr Nanoseconds kRenewalPeriod = 5 * kSecond;
constexpr Nanoseconds kQuarantinePeriod = 5 * kSecond;
constexpr Nanoseconds kExpiryPeriod = 600 * kSecond;
constexpr Nanoseconds kLauncherDeathTime = 5 * kSecond;

// A killed launcher is gone in moments, but nothing announces it to a server that is not its
// parent.
bool await_launcher_death(const AttemptFiles& files, const Lease& lease, Nanoseconds deadline) {
  while (!files.launcher_is_gone(lease.attempt_id)) {
    if (now() > deadline) return false;
    sleep_for(5 * kMillisecond);
  }
  return true;
}

// Without a report, any unproved attempt of sbx-exec might be this one.
bool is_cleared(const Lease& lease, const std::vector<std::string>& unproved) {
  if (lease.sandbox_attempt.empty()) return unproved.empty();
  return std::ranges::find(unproved, lease.sandbox_attempt) == unproved.end();
}

}  // namespace

// A full disk or one bad attempt must not take the other jobs down. Being fenced must.
template <typename Step>
bool Scheduler::survive(std::string_view subject, Step step) {
  try {
    step();
    return true;
  } catch (const Fenced&) {
    throw;
  } catch (const std::exception& error) {
    log("{}: {}", subject, error.what());
    return false;
  }
}

void Scheduler::recover() {
  reconcile();
  const std::vector<Lease> held = services_.queue.leases();
  for (const std::string& name : services_.files.own_entries()) {
    if (std::ranges::count(held, name, &Lease::attempt_id) == 0) services_.files.remove(name);
  }
}

void Scheduler::run(int signals) {
  while (!services_.activity.draining || !running_.empty()) {
    if (now() >= next_tick_) keep_house();
    if (may_start_ && now() >= paused_until_ && !services_.activity.draining) {
      may_start_ = false;
      if (!survive("starting jobs", [&] { start_jobs(); })) may_start_ = true;
    }
    wait_and_handle_events(signals);
    if (has_orphans_ && now() >= next_reconciliation_) survive("reconciling", [&] { reconcile(); });
  }
}

void Scheduler::wait_and_handle_events(int signals) {
  Activity& activity = services_.activity;
  std::vector<pollfd> watched{{.fd = signals, .events = POLLIN},
                              {.fd = activity.queue_changed.descriptor(), .events = POLLIN}};
  for (const Attempt& attempt : running_) {
    watched.push_back({.fd = attempt.descriptor(), .events = POLLIN});
  }
  const timespec timeout = to_timespec(next_tick_ - now());
  if (ppoll(watched.data(), watched.size(), &timeout, nullptr) <= 0) return;

  auto attempt = running_.begin();
  for (const pollfd& launcher : std::span(watched).subspan(2)) {
    if (launcher.revents != 0) finish(*attempt);
    attempt = launcher.revents != 0 ? running_.erase(attempt) : std::next(attempt);
  }
  if (watched[0].revents != 0) handle_stop_request(signals);
  if (watched[1].revents != 0) {
    activity.queue_changed.clear();
    may_start_ = may_start_ || std::ssize(running_) < services_.capacity.slots;
    if (activity.cancel_requested.exchange(false)) {
      survive("cancelling", [&] { pass_on_cancellations(); });
    }
  }
}

void Scheduler::handle_stop_request(int signals) {
  signalfd_siginfo received{};
  if (read(signals, &received, sizeof received) < 0) return;
  if (!services_.activity.draining.exchange(true)) {
    log("draining: {} jobs are still running; a second signal cancels them", running_.size());
    return;
  }
  for (Attempt& attempt : running_) attempt.cancel();
}

void Scheduler::start_jobs() {
  for (const Assignment& assignment : services_.queue.claim(services_.epoch)) {
    if (!survive(assignment.lease.job_id, [&] { start(assignment); })) has_orphans_ = true;
  }
}

void Scheduler::start(const Assignment& assignment) {
  std::string error = "the server could not start the job; the operator's log has the cause";
  try {
    running_.emplace_back(services_, assignment);
    services_.activity.metrics.count_start(assignment.waited);
    return;
  } catch (const Problem& problem) {
    error = problem.what();
  } catch (const std::exception& cause) {
    log("{}: {}", assignment.lease.job_id, cause.what());
  }
  if (!services_.queue.publish(assignment.lease, {never_started("START_FAILURE", error)})) {
    fail("its lease has run out");
  }
  services_.activity.metrics.count_end("START_FAILURE", 0);
  services_.activity.queue_changed.ring();  // its slot is free again
  services_.files.remove(assignment.lease.attempt_id);
}

void Scheduler::finish(Attempt& attempt) {
  const Lease& lease = attempt.lease();
  may_start_ = true;
  const bool settled = survive(lease.job_id, [&] {
    const std::optional<Result> result = attempt.collect();
    const bool held =
        result ? services_.queue.publish(lease, *result) : services_.queue.put_back(lease);
    if (!held) fail("its lease has run out, so its result is dropped");
    if (result) {
      services_.activity.metrics.count_end(result->outcome.workload, attempt.age());
      if (!result->outcome.proved_gone()) fail("its attempt is quarantined, and keeps its slot");
    } else {
      paused_until_ = now() + kTick;  // other runs hold the slots of sbx-exec
    }
    services_.files.remove(lease.attempt_id);
  });
  if (settled) return;
  has_orphans_ = true;
  next_reconciliation_ = 0;
}

void Scheduler::pass_on_cancellations() {
  for (const Lease& lease : services_.queue.leases()) {
    const auto attempt = find_running(lease.attempt_id);
    if (lease.cancel_requested && attempt != running_.end()) attempt->cancel();
  }
}

void Scheduler::keep_house() {
  next_tick_ = now() + kTick;
  running_.remove_if([&](const Attempt& attempt) {
    if (!attempt.overdue()) return false;
    log("{}: sbx-exec is past its deadline, and is killed", attempt.lease().job_id);
    return has_orphans_ = true;
  });
  if (now() >= next_renewal_) survive("renewing leases", [&] { renew_leases(); });
  survive("auditing", [&] { record_refusals(); });
  if (now() < next_expiry_) return;
  next_expiry_ = now() + kExpiryPeriod;
  survive("expiring records", [&] {
    if (!services_.records.expire_some(services_.epoch, services_.retention)) return;
    next_expiry_ = next_tick_ = now() + 20 * kMillisecond;
  });
}

// Also when nothing runs: this is how an idle server learns that it has been fenced.
void Scheduler::renew_leases() {
  next_renewal_ = now() + kRenewalPeriod;
  std::vector<Lease> leases;
  for (const Attempt& attempt : running_) leases.push_back(attempt.lease());
  for (const std::string& lost : services_.queue.renew(services_.epoch, leases)) {
    const auto attempt = find_running(lost);
    log("{}: its lease has run out, so it is killed", attempt->lease().job_id);
    running_.erase(attempt);
    has_orphans_ = true;
  }
  pass_on_cancellations();
}

void Scheduler::record_refusals() {
  const std::vector<AuditRecord> records = services_.activity.refusals.take();
  if (!records.empty()) services_.records.append_audit(services_.epoch, records);
}

std::list<Attempt>::iterator Scheduler::find_running(const std::string& attempt_id) {
  return std::ranges::find(running_, attempt_id,
                           [](const Attempt& attempt) { return attempt.lease().attempt_id; });
}

// An orphan is proved gone when its launcher is dead and, after that, sbx-exec has cleared it.
void Scheduler::reconcile() {
  next_reconciliation_ = now() + kQuarantinePeriod;
  std::vector<Lease> leases = services_.queue.leases();
  std::erase_if(leases,
                [&](const Lease& held) { return find_running(held.attempt_id) != running_.end(); });
  has_orphans_ = !leases.empty();
  if (!has_orphans_) return;
  const AttemptFiles& files = services_.files;
  const Nanoseconds deadline = now() + kLauncherDeathTime;
  std::vector<bool> dead;
  for (const Lease& lease : leases) {
    dead.push_back(await_launcher_death(files, lease, lease.quarantined ? 0 : deadline));
  }
  std::optional<std::vector<std::string>> unproved;  // stays empty if sbx-exec cannot say
  survive("reconciling", [&] { unproved = services_.tool.reconcile(); });

  std::size_t closed = 0;
  for (std::size_t index = 0; index < leases.size(); ++index) {
    const Lease& lease = leases[index];
    const bool gone = dead[index] && unproved && is_cleared(lease, *unproved);
    if (!gone && lease.quarantined) continue;
    services_.queue.close_orphan(services_.epoch, lease, gone, files.logs_so_far(lease.attempt_id));
    log("{}: {} {}", lease.job_id, lease.attempt_id,
        gone ? "is proved gone" : "is not proved gone, and keeps its slot; see `sbx-exec status`");
    if (!gone) continue;
    files.remove(lease.attempt_id);
    may_start_ = true;
    ++closed;
  }
  has_orphans_ = closed < leases.size();
  if (!has_orphans_) next_reconciliation_ = 0;
}

}  // namespace sbx::serve
