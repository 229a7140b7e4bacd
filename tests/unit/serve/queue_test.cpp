#include <algorithm>

#include "store_fixture.hpp"

using namespace sbx::serve;

TEST_CASE("a key returns its job, for the same payload and tenant only") {
  Store store;
  Submission job{.idempotency_key = "key", .request_sha256 = "one"};
  const Admission first = store.queue->submit(store.epoch, "a", job);
  const Admission again = store.queue->submit(store.epoch, "a", job);
  CHECK((!first.replay && again.replay && again.job_id == first.job_id));
  CHECK(store.queue->submit(store.epoch, "b", job).job_id != first.job_id);
  job.request_sha256 = "two";
  CHECK(refusal_of([&] { store.queue->submit(store.epoch, "a", job); }) == 409);
  CHECK(store.queue->load().queued == 2);
}

TEST_CASE("the queue holds what the slots cannot, and no more") {
  Store store({.slots = 2, .queue = 3});
  for (int count = 0; count < 5; ++count) store.submit("a");
  CHECK(refusal_of([&] { store.submit("b"); }) == 429);
  const std::vector<Assignment> started = store.queue->claim(store.epoch);
  REQUIRE(started.size() == 2);
  CHECK(store.queue->claim(store.epoch).empty());
  CHECK(refusal_of([&] { store.submit("a"); }) == 429);
  REQUIRE(store.queue->publish(started[0].lease, success_with_artifact()));
  CHECK(refusal_of([&] { store.submit("a"); }) == 0);
}

TEST_CASE("a flood leaves a place for a tenant that has none") {
  Store store({.slots = 1, .queue = 10});
  for (int count = 0; count < 10; ++count) store.submit("a");
  CHECK(refusal_of([&] { store.submit("a"); }) == 429);
  CHECK(refusal_of([&] { store.submit("b"); }) == 0);
  CHECK(refusal_of([&] { store.submit("b"); }) == 429);
}

TEST_CASE("tenants take turns, each with its oldest job") {
  Store store({.slots = 1});
  const std::vector ids{store.submit("a"), store.submit("a"), store.submit("a"), store.submit("b"),
                        store.submit("b")};
  for (const int expected : {0, 3, 1, 4, 2}) {
    const Lease lease = store.start_one();
    CHECK(lease.job_id == ids[expected]);
    store.queue->publish(lease, success_with_artifact());
  }
}

TEST_CASE("a free slot goes to the tenant that holds the fewest") {
  Store store({.slots = 3});
  for (int count = 0; count < 6; ++count) store.submit("a");
  Lease ending = store.queue->claim(store.epoch).at(0).lease;
  for (const std::string& short_job : {store.submit("b"), store.submit("b"), store.submit("b")}) {
    store.queue->publish(ending, success_with_artifact());
    ending = store.start_one();
    CHECK(ending.job_id == short_job);
  }
}

TEST_CASE("a former owner can change nothing") {
  Store store;
  const std::string job = store.submit("a");
  const Lease lease = store.start_one();
  const std::string input = store.records.add_input(store.epoch, "a", file_with("x", "x")).id;
  const Epoch stale = store.epoch;
  REQUIRE(store.queue->renew(stale, {lease}).empty());
  store.epoch = store.queue->take_over("second");
  CHECK(store.epoch == stale + 1);

  CHECK_THROWS_AS(store.queue->submit(stale, "a", {}), Fenced);
  CHECK_THROWS_AS(store.queue->cancel(stale, "a", job), Fenced);
  CHECK_THROWS_AS(store.queue->claim(stale), Fenced);
  CHECK_THROWS_AS(store.queue->renew(stale, {lease}), Fenced);
  CHECK_THROWS_AS(store.queue->publish(lease, success_with_artifact()), Fenced);
  CHECK_THROWS_AS(store.queue->put_back(lease), Fenced);
  CHECK_THROWS_AS(store.queue->close_orphan(stale, lease, true, {}), Fenced);
  CHECK_THROWS_AS(store.records.add_input(stale, "a", file_with("y", "y")), Fenced);
  CHECK_THROWS_AS(store.records.delete_input(stale, "a", input), Fenced);
  CHECK_THROWS_AS(store.records.delete_job(stale, "a", job), Fenced);
  CHECK_THROWS_AS(store.records.append_audit(stale, {}), Fenced);
  CHECK_THROWS_AS(store.records.expire_some(stale, {}), Fenced);

  Lease relabelled = lease;
  relabelled.epoch = store.epoch;
  CHECK_FALSE(store.queue->publish(relabelled, success_with_artifact()));
  CHECK(store.records.job("a", job).status == "RUNNING");
}

TEST_CASE("a lease that has run out can neither be renewed nor publish") {
  Store store;
  const std::string job = store.submit("a");
  const Lease lease = store.start_one();
  for (int renewal = 0; renewal < 2; ++renewal) {
    store.uptime += kLeaseTime - 1;
    CHECK(store.queue->renew(store.epoch, {lease}).empty());
  }
  store.uptime += kLeaseTime;
  CHECK(store.queue->renew(store.epoch, {lease}) == std::vector{lease.attempt_id});
  CHECK_FALSE(store.queue->publish(lease, success_with_artifact()));
  CHECK_FALSE(store.queue->put_back(lease));
  CHECK(store.queue->claim(store.epoch).empty());
}

TEST_CASE("setting the date costs no lease") {
  Store store;
  store.submit("a");
  const Lease lease = store.start_one();
  store.time += kDay;
  CHECK(store.queue->renew(store.epoch, {lease}).empty());
  CHECK(store.queue->publish(lease, success_with_artifact()));
}

TEST_CASE("duplicate notifications change nothing") {
  Store store;
  const std::string job = store.submit("a");
  const Lease lease = store.start_one();
  CHECK(store.queue->claim(store.epoch).empty());
  store.queue->cancel(store.epoch, "a", job);
  store.queue->cancel(store.epoch, "a", job);
  CHECK(store.queue->leases().at(0).cancel_requested);
  CHECK(store.queue->publish(lease, success_with_artifact()));  // it had already finished
  CHECK_FALSE(store.queue->publish(lease, {never_started("START_FAILURE", "")}));
  store.queue->close_orphan(store.epoch, lease, true, {});
  CHECK(store.outcome_of(job).workload == "SUCCESS");
  CHECK(store.records.job("a", job).artifacts.size() == 1);
  const std::vector<std::string> actions = store.audited_actions();
  for (const char* action : {"attempt.start", "job.cancel", "attempt.end"}) {
    CHECK(std::ranges::count(actions, action) == 1);
  }
}

TEST_CASE("an orphan never runs again, and keeps its slot until it is proved gone") {
  Store store({.slots = 1});
  const std::string job = store.submit("a");
  const std::string next = store.submit("a");
  const Lease lease = store.start_one();
  const bool cancelled = GENERATE(false, true);
  if (cancelled) store.queue->cancel(store.epoch, "a", job);
  store.epoch = store.queue->take_over("second");

  store.queue->close_orphan(store.epoch, lease, false, {});
  CHECK(store.outcome_of(job).cleanup == "QUARANTINED");
  CHECK(store.queue->load().quarantined == 1);
  CHECK(store.queue->claim(store.epoch).empty());
  CHECK(refusal_of([&] { store.records.delete_job(store.epoch, "a", job); }) == 409);

  store.queue->close_orphan(store.epoch, lease, true, {});
  CHECK(store.outcome_of(job).proved_gone());
  CHECK(store.outcome_of(job).workload == (cancelled ? "CANCELLED" : "UNKNOWN"));
  CHECK(store.start_one().job_id == next);
}

TEST_CASE("artifacts without both proofs are never delivered, not even after a later proof") {
  Store store;
  const std::string job = store.submit("a");
  const Lease lease = store.start_one();
  Result result = success_with_artifact();
  result.outcome.workload = "NONZERO_EXIT";
  SECTION("stop") { result.outcome.stop_proved = false; }
  SECTION("cleanup") { result.outcome.cleanup = GENERATE("FAILED", "QUARANTINED"); }
  REQUIRE(store.queue->publish(lease, result));
  CHECK(store.records.job("a", job).artifacts.empty());
  store.queue->close_orphan(store.epoch, lease, true, {});
  CHECK_FALSE(store.outcome_of(job).deliverable());
  CHECK(store.records.job("a", job).artifacts.empty());
}

TEST_CASE("the store itself refuses a success whose stop is not proved") {
  Store store;
  store.submit("a");
  const Lease lease = store.start_one();
  Result result = success_with_artifact();
  result.outcome.stop_proved = false;
  CHECK(contains(failure_of([&] { store.queue->publish(lease, result); }), "CHECK constraint"));
}

TEST_CASE("a job that is put back keeps its place, unless it was cancelled") {
  Store store({.slots = 1});
  const std::string first = store.submit("a");
  const std::string second = store.submit("a");
  REQUIRE(store.queue->put_back(store.start_one()));
  const Lease lease = store.start_one();
  CHECK(lease.job_id == first);
  store.queue->cancel(store.epoch, "a", first);
  REQUIRE(store.queue->put_back(lease));
  CHECK(store.outcome_of(first).workload == "CANCELLED");
  CHECK(store.start_one().job_id == second);
  CHECK(store.queue->load().queued == 0);
}
