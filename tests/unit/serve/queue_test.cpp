#include <algorithm>

#include "database_fixture.hpp"

using namespace sbx::serve;

TEST_CASE("a key returns its job, for the same payload and tenant only") {
  TestDatabase db;
  Submission job{.idempotency_key = "key", .request_sha256 = "one"};
  const Admission first = db.queue.submit(db.epoch, "a", job);
  const Admission again = db.queue.submit(db.epoch, "a", job);
  CHECK((!first.replay && again.replay && again.job_id == first.job_id));
  CHECK(db.queue.submit(db.epoch, "b", job).job_id != first.job_id);
  job.request_sha256 = "two";
  CHECK(refusal_of([&] { db.queue.submit(db.epoch, "a", job); }) == 409);
  CHECK(db.queue.load().queued == 2);
}

TEST_CASE("the queue holds what the slots cannot, and no more") {
  TestDatabase db({.slots = 2, .queue = 3});
  for (int count = 0; count < 5; ++count) db.submit("a");
  CHECK(refusal_of([&] { db.submit("b"); }) == 429);
  const std::vector<Assignment> started = db.queue.claim(db.epoch);
  REQUIRE(started.size() == 2);
  CHECK(db.queue.claim(db.epoch).empty());
  CHECK(refusal_of([&] { db.submit("a"); }) == 429);
  REQUIRE(db.queue.publish(started[0].lease, success_with_artifact()));
  CHECK(refusal_of([&] { db.submit("a"); }) == 0);
}

TEST_CASE("a flood leaves a place for a tenant that has none") {
  TestDatabase db({.slots = 1, .queue = 10});
  for (int count = 0; count < 10; ++count) db.submit("a");
  CHECK(refusal_of([&] { db.submit("a"); }) == 429);
  CHECK(refusal_of([&] { db.submit("b"); }) == 0);
  CHECK(refusal_of([&] { db.submit("b"); }) == 429);
}

TEST_CASE("tenants take turns, each with its oldest job") {
  TestDatabase db({.slots = 1});
  const std::vector ids{db.submit("a"), db.submit("a"), db.submit("a"), db.submit("b"),
                        db.submit("b")};
  for (const int expected : {0, 3, 1, 4, 2}) {
    const Lease lease = db.start_one();
    CHECK(lease.job_id == ids[expected]);
    db.queue.publish(lease, success_with_artifact());
  }
}

TEST_CASE("a free slot goes to the tenant that holds the fewest") {
  TestDatabase db({.slots = 3});
  for (int count = 0; count < 6; ++count) db.submit("a");
  Lease ending = db.queue.claim(db.epoch).at(0).lease;
  for (const std::string& short_job : {db.submit("b"), db.submit("b"), db.submit("b")}) {
    db.queue.publish(ending, success_with_artifact());
    ending = db.start_one();
    CHECK(ending.job_id == short_job);
  }
}

TEST_CASE("a former owner can change nothing") {
  TestDatabase db;
  const std::string job = db.submit("a");
  const Lease lease = db.start_one();
  const std::string input = db.records.add_input(db.epoch, "a", file_with("x", "x")).id;
  const Epoch stale = db.epoch;
  REQUIRE(db.queue.renew(stale, {lease}).empty());
  db.epoch = db.queue.take_over("second");
  CHECK(db.epoch == stale + 1);

  CHECK_THROWS_AS(db.queue.submit(stale, "a", {}), Fenced);
  CHECK_THROWS_AS(db.queue.cancel(stale, "a", job), Fenced);
  CHECK_THROWS_AS(db.queue.claim(stale), Fenced);
  CHECK_THROWS_AS(db.queue.renew(stale, {lease}), Fenced);
  CHECK_THROWS_AS(db.queue.publish(lease, success_with_artifact()), Fenced);
  CHECK_THROWS_AS(db.queue.put_back(lease), Fenced);
  CHECK_THROWS_AS(db.queue.close_orphan(stale, lease, true, {}), Fenced);
  CHECK_THROWS_AS(db.records.add_input(stale, "a", file_with("y", "y")), Fenced);
  CHECK_THROWS_AS(db.records.delete_input(stale, "a", input), Fenced);
  CHECK_THROWS_AS(db.records.delete_job(stale, "a", job), Fenced);
  CHECK_THROWS_AS(db.records.append_audit(stale, {}), Fenced);
  CHECK_THROWS_AS(db.records.expire_some(stale, {}), Fenced);

  Lease relabelled = lease;
  relabelled.epoch = db.epoch;
  CHECK_FALSE(db.queue.publish(relabelled, success_with_artifact()));
  CHECK(db.records.job("a", job).status == "RUNNING");
}

TEST_CASE("a lease that has run out can neither be renewed nor publish") {
  TestDatabase db;
  const std::string job = db.submit("a");
  const Lease lease = db.start_one();
  for (int renewal = 0; renewal < 2; ++renewal) {
    db.uptime += kLeaseTime - 1;
    CHECK(db.queue.renew(db.epoch, {lease}).empty());
  }
  db.uptime += kLeaseTime;
  CHECK(db.queue.renew(db.epoch, {lease}) == std::vector{lease.attempt_id});
  CHECK_FALSE(db.queue.publish(lease, success_with_artifact()));
  CHECK_FALSE(db.queue.put_back(lease));
  CHECK(db.queue.claim(db.epoch).empty());
}

TEST_CASE("setting the date costs no lease") {
  TestDatabase db;
  db.submit("a");
  const Lease lease = db.start_one();
  db.time += kDay;
  CHECK(db.queue.renew(db.epoch, {lease}).empty());
  CHECK(db.queue.publish(lease, success_with_artifact()));
}

TEST_CASE("duplicate notifications change nothing") {
  TestDatabase db;
  const std::string job = db.submit("a");
  const Lease lease = db.start_one();
  CHECK(db.queue.claim(db.epoch).empty());
  db.queue.cancel(db.epoch, "a", job);
  db.queue.cancel(db.epoch, "a", job);
  CHECK(db.queue.leases().at(0).cancel_requested);
  CHECK(db.queue.publish(lease, success_with_artifact()));  // it had already finished
  CHECK_FALSE(db.queue.publish(lease, {never_started("START_FAILURE", "")}));
  db.queue.close_orphan(db.epoch, lease, true, {});
  CHECK(db.outcome_of(job).workload == "SUCCESS");
  CHECK(db.records.job("a", job).artifacts.size() == 1);
  const std::vector<std::string> actions = db.audited_actions();
  for (const char* action : {"attempt.start", "job.cancel", "attempt.end"}) {
    CHECK(std::ranges::count(actions, action) == 1);
  }
}

TEST_CASE("an orphan never runs again, and keeps its slot until it is proved gone") {
  TestDatabase db({.slots = 1});
  const std::string job = db.submit("a");
  const std::string next = db.submit("a");
  const Lease lease = db.start_one();
  const bool cancelled = GENERATE(false, true);
  if (cancelled) db.queue.cancel(db.epoch, "a", job);
  db.epoch = db.queue.take_over("second");

  db.queue.close_orphan(db.epoch, lease, false, {});
  CHECK(db.outcome_of(job).cleanup == "QUARANTINED");
  CHECK(db.queue.load().quarantined == 1);
  CHECK(db.queue.claim(db.epoch).empty());
  CHECK(refusal_of([&] { db.records.delete_job(db.epoch, "a", job); }) == 409);

  db.queue.close_orphan(db.epoch, lease, true, {});
  CHECK(db.outcome_of(job).proved_gone());
  CHECK(db.outcome_of(job).workload == (cancelled ? "CANCELLED" : "UNKNOWN"));
  CHECK(db.start_one().job_id == next);
}

TEST_CASE("artifacts without both proofs are never delivered, not even after a later proof") {
  TestDatabase db;
  const std::string job = db.submit("a");
  const Lease lease = db.start_one();
  Result result = success_with_artifact();
  result.outcome.workload = "NONZERO_EXIT";
  SECTION("stop") { result.outcome.stop_proved = false; }
  SECTION("cleanup") { result.outcome.cleanup = GENERATE("FAILED", "QUARANTINED"); }
  REQUIRE(db.queue.publish(lease, result));
  CHECK(db.records.job("a", job).artifacts.empty());
  db.queue.close_orphan(db.epoch, lease, true, {});
  CHECK_FALSE(db.outcome_of(job).deliverable());
  CHECK(db.records.job("a", job).artifacts.empty());
}

TEST_CASE("the database itself refuses a success whose stop is not proved") {
  TestDatabase db;
  db.submit("a");
  const Lease lease = db.start_one();
  Result result = success_with_artifact();
  result.outcome.stop_proved = false;
  CHECK(contains(failure_of([&] { db.queue.publish(lease, result); }), "CHECK constraint"));
}

TEST_CASE("a job that is put back keeps its place, unless it was cancelled") {
  TestDatabase db({.slots = 1});
  const std::string first = db.submit("a");
  const std::string second = db.submit("a");
  REQUIRE(db.queue.put_back(db.start_one()));
  const Lease lease = db.start_one();
  CHECK(lease.job_id == first);
  db.queue.cancel(db.epoch, "a", first);
  REQUIRE(db.queue.put_back(lease));
  CHECK(db.outcome_of(first).workload == "CANCELLED");
  CHECK(db.start_one().job_id == second);
  CHECK(db.queue.load().queued == 0);
}
