// Keeps the slots busy. Whatever goes wrong with an attempt, the answer is the same: its launcher
// is killed, which leaves an orphan, a lease that nobody serves. reconcile() closes those, so a
// crash, a lost lease and a missing report all take one path, and that path runs nothing.
#pragma once

#include <list>

#include "serve/runner/attempt.hpp"
#include "serve/services.hpp"

namespace sbx::serve {

class Scheduler {
 public:
  explicit Scheduler(const Services& services) : services_(services) {}

  // Closes what an earlier server left behind. Comes before any request is taken.
  void recover();
  // Until `signals`, a signalfd, has asked for a stop and the running jobs have ended.
  // Throws Fenced if another server takes over.
  void run(int signals);
  void record_refusals();

 private:
  void wait_and_handle_events(int signals);
  void handle_stop_request(int signals);
  void start_jobs();
  void start(const Assignment& assignment);
  void finish(Attempt& attempt);
  void pass_on_cancellations();
  void keep_house();
  void renew_leases();
  void reconcile();
  std::list<Attempt>::iterator find_running(const std::string& attempt_id);
  template <typename Step>
  bool survive(std::string_view subject, Step step);

  const Services& services_;
  std::list<Attempt> running_;
  bool may_start_ = true;
  bool has_orphans_ = false;
  Nanoseconds paused_until_ = 0;
  Nanoseconds next_tick_ = 0;
  Nanoseconds next_renewal_ = 0;
  Nanoseconds next_reconciliation_ = 0;
  Nanoseconds next_expiry_ = 0;
};

}  // namespace sbx::serve
