// The queue and its leases: every change to a job's state. Each call is one durable transaction
// that first checks the caller's epoch, and throws Fenced if another server has taken over.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "serve/db/database.hpp"

namespace sbx::serve {

constexpr Milliseconds kLeaseTime = 60'000;

struct Capacity {
  std::int64_t slots = 20;
  std::int64_t queue = 1024;
};

struct Admission {
  std::string job_id;
  bool replay = false;
};

// The right to run one job's only attempt, in one slot.
struct Lease {
  std::string attempt_id;
  std::string job_id;
  Epoch epoch = 0;
  bool cancel_requested = false;
  bool quarantined = false;     // the job has ended, but its attempt is not proved gone
  std::string sandbox_attempt;  // known only from a report
};

struct Assignment {
  Lease lease;
  Submission submission;  // without the script's text, its input references and its key
  StoredFile script;
  std::vector<StoredFile> inputs;
  bool over_quota = false;
  Milliseconds waited = 0;
};

struct Load {
  std::int64_t queued = 0;
  std::int64_t running = 0;
  std::int64_t quarantined = 0;
};

class Queue {
 public:
  // A lease is held only within its epoch, so `lease_clock` need not outlast the process.
  Queue(Database& database, Capacity capacity, Clock lease_clock = steady_clock)
      : database_(database), capacity_(capacity), lease_clock_(std::move(lease_clock)) {}

  // Starts a new epoch, which fences off every earlier owner.
  Epoch take_over(const std::string& owner);

  // Both throw a Problem to refuse. A waiting job is cancelled at once; for a running one the
  // wish is recorded, and shows in its lease.
  Admission submit(Epoch epoch, const std::string& tenant, const Submission& job);
  void cancel(Epoch epoch, const std::string& tenant, const std::string& job_id);

  // Fills the free slots, each with the oldest job of the tenant that holds the fewest.
  std::vector<Assignment> claim(Epoch epoch);
  // Extends those that are still held, and returns the attempts of the others.
  std::vector<std::string> renew(Epoch epoch, const std::vector<Lease>& leases);
  // These two do nothing, and return false, unless the lease is still held.
  // The slot stays taken if the result does not prove the attempt gone.
  bool publish(const Lease& lease, const Result& result);
  // Only for an attempt that is proved never to have started.
  bool put_back(const Lease& lease);

  // For a lease that nobody serves. Ends its job as UNKNOWN or CANCELLED, unless it has ended,
  // and frees the slot if `proved_gone`.
  void close_orphan(Epoch epoch, const Lease& lease, bool proved_gone,
                    const std::vector<NewFile>& logs);

  std::vector<Lease> leases();
  Load load();

 private:
  Database& database_;
  Capacity capacity_;
  Clock lease_clock_;
};

}  // namespace sbx::serve
