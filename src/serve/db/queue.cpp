#include "serve/db/queue.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "serve/db/tables.hpp"
#include "serve/problem.hpp"

namespace sbx::serve {
namespace {

using tables::append_audit;

std::string server_actor(Epoch epoch) { return formatted("server:{}", epoch); }

// A job that a free slot is about to take does not count as waiting. Up to a tenth of the queue
// is kept for tenants with nothing in it, one place each, so that a flood cannot lock them out.
void require_room(Connection& sql, const std::string& tenant, const Capacity& capacity) {
  Rows rows = sql.query(
      "SELECT sum(queued) + (SELECT count(*) FROM leases), sum(queued * (name = ?)), "
      "sum(queued = 0 AND token_sha256 IS NOT NULL) FROM tenants",
      tenant);
  rows.next();
  const std::int64_t free_places = capacity.slots + capacity.queue - rows.number();
  const bool already_waiting = rows.flag();
  const std::int64_t kept = std::min(rows.number(), capacity.queue / 10);
  if (free_places <= (already_waiting ? kept : 0)) {
    refuse(Status::kTooManyRequests, "the queue is full; submit the job again later");
  }
}

std::string insert_job(Connection& sql, const std::string& tenant, const Submission& job) {
  std::string id = random_id("job-");
  sql.run(
      "INSERT INTO jobs (id, tenant, idempotency_key, request_sha256, profile, runtime, "
      "runtime_digest, bundle, allowlist, submitted_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      id, tenant, job.idempotency_key, job.request_sha256, job.profile, job.runtime,
      job.runtime_digest, job.bundle, join(job.allowlist, "\n"), sql.time());
  const std::int64_t row = sql.last_row();
  const StoredFile script =
      tables::insert_file(sql, {tenant, row}, "script", {.length = std::ssize(job.script)});
  tables::insert_content(sql, script, job.script);
  for (const std::string& reference : job.input_refs) {
    const std::int64_t input = tables::owned_input(sql, tenant, reference).row;
    sql.run("INSERT INTO holds VALUES (?, ?)", row, input);
    sql.run("UPDATE files SET used_at = ? WHERE row = ?", sql.time(), input);
  }
  return id;
}

void end_job(Connection& sql, std::int64_t job) {
  sql.run("UPDATE jobs SET status = 'TERMINAL', finished_at = ? WHERE row = ?", sql.time(), job);
  sql.run("DELETE FROM holds WHERE job = ?", job);
}

std::optional<std::int64_t> next_in_turn(Connection& sql) {
  return sql.find_number(
      "SELECT min(row) FROM jobs INDEXED BY jobs_in_queue WHERE status = 'QUEUED' AND tenant = ("
      "  SELECT name FROM tenants WHERE queued > 0 ORDER BY"
      "    (SELECT count(*) FROM leases CROSS JOIN jobs ON jobs.row = job WHERE tenant = name),"
      "    last_turn"
      "  LIMIT 1)");
}

// Leases left by a server with more slots count against the total too.
std::vector<std::int64_t> free_slots(Connection& sql, std::int64_t slots) {
  std::vector<std::int64_t> taken;
  for (Rows rows = sql.query("SELECT slot FROM leases ORDER BY slot"); rows.next();) {
    taken.push_back(rows.number());
  }
  std::vector<std::int64_t> free;
  for (std::int64_t slot = 0; std::ssize(free) + std::ssize(taken) < slots; ++slot) {
    if (!std::ranges::binary_search(taken, slot)) free.push_back(slot);
  }
  return free;
}

Assignment read_assignment(Connection& sql, std::int64_t job, Epoch epoch) {
  Rows rows = sql.query(
      "SELECT id, runtime, runtime_digest, bundle, allowlist, profile, stored > quota, "
      "submitted_at FROM jobs JOIN tenants ON name = tenant WHERE row = ?",
      job);
  rows.next();
  return {
      .lease = {.attempt_id = random_id("attempt-"), .job_id = rows.text(), .epoch = epoch},
      .submission = {.runtime = rows.text(),
                     .runtime_digest = rows.text(),
                     .bundle = rows.text(),
                     .allowlist = tables::list_from(rows.text()),
                     .profile = rows.text()},
      .script = tables::select_files(sql, "job = ?1 AND kind = ?2", job, "script").at(0),
      .inputs = tables::select_files(
          sql, "row IN (SELECT input FROM holds WHERE holds.job = ?1) AND kind = ?2", job, "input"),
      .over_quota = rows.flag(),
      .waited = sql.time() - rows.number()};
}

void grant_lease(Connection& sql, std::int64_t job, std::int64_t slot, const Lease& lease,
                 Milliseconds expiry) {
  sql.run("UPDATE jobs SET status = 'RUNNING' WHERE row = ?", job);
  sql.run("INSERT INTO attempts (job, id, epoch, started_at) VALUES (?, ?, ?, ?)", job,
          lease.attempt_id, lease.epoch, sql.time());
  sql.run("INSERT INTO leases SELECT ?, ?, owner, epoch, ? FROM ownership", slot, job, expiry);
  sql.run(
      "UPDATE tenants SET last_turn = (SELECT max(last_turn) + 1 FROM tenants) "
      "WHERE name = (SELECT tenant FROM jobs WHERE row = ?)",
      job);
  append_audit(sql, {server_actor(lease.epoch), "attempt.start", lease.job_id, "RUNNING",
                     formatted("{} slot={}", lease.attempt_id, slot)});
}

struct LeasedJob {
  std::int64_t row;
  std::string tenant;
  bool ended;
  bool cancel_requested;
  Epoch epoch;
  Milliseconds expires_at;
};

std::optional<LeasedJob> find_leased(Connection& sql, const Lease& lease) {
  Rows rows = sql.query(
      "SELECT row, tenant, status = 'TERMINAL', cancel_requested, leases.epoch, expires_at "
      "FROM leases CROSS JOIN attempts USING (job) CROSS JOIN jobs ON row = job "
      "WHERE attempts.id = ?",
      lease.attempt_id);
  if (!rows.next()) return std::nullopt;
  return LeasedJob{rows.number(), rows.text(),   rows.flag(),
                   rows.flag(),   rows.number(), rows.number()};
}

// The fence: the current epoch, this very attempt, still running, and a lease with time left.
std::optional<LeasedJob> find_held(Connection& sql, const Lease& lease, Milliseconds lease_time) {
  sql.require_epoch(lease.epoch);
  std::optional<LeasedJob> job = find_leased(sql, lease);
  if (!job || job->ended || job->epoch != lease.epoch || job->expires_at <= lease_time) return {};
  return job;
}

void insert_files(Connection& sql, const LeasedJob& job, std::string_view kind,
                  const std::vector<NewFile>& files) {
  for (const NewFile& file : files) {
    const StoredFile stored = tables::insert_file(sql, {job.tenant, job.row}, kind, file.facts);
    tables::insert_content(sql, stored, file.content.get());
  }
}

void end_attempt(Connection& sql, Epoch epoch, const Lease& lease, const LeasedJob& job,
                 const Outcome& outcome) {
  sql.run(
      "UPDATE attempts SET workload_outcome = ?, artifact_outcome = ?, cleanup_outcome = ?, "
      "stop_proved = ?, delivered = ?, exit_code = ?, error = ?, details = ?, sandbox_attempt = ? "
      "WHERE job = ?",
      outcome.workload, outcome.artifacts, outcome.cleanup, outcome.stop_proved,
      outcome.deliverable(), outcome.exit_code, outcome.error, outcome.details,
      outcome.sandbox_attempt, job.row);
  end_job(sql, job.row);
  if (outcome.proved_gone()) sql.run("DELETE FROM leases WHERE job = ?", job.row);
  const std::string detail =
      formatted("{} artifacts={} cleanup={} stop_proved={} sandbox_attempt={}", lease.attempt_id,
                outcome.artifacts, outcome.cleanup, outcome.stop_proved, outcome.sandbox_attempt);
  append_audit(sql, {server_actor(epoch), "attempt.end", lease.job_id, outcome.workload, detail});
}

}  // namespace

Epoch Queue::take_over(const std::string& owner) {
  return database_.write([&](Connection& sql) {
    sql.run("UPDATE ownership SET epoch = epoch + 1, owner = ?", owner);
    const Epoch epoch = sql.find_number("SELECT epoch FROM ownership").value_or(0);
    append_audit(sql, {server_actor(epoch), "server.take_over", "", "OWNER", owner});
    return epoch;
  });
}

Admission Queue::submit(Epoch epoch, const std::string& tenant, const Submission& job) {
  return database_.write(epoch, [&](Connection& sql) {
    if (const std::optional<std::string> first = tables::find_replayed(sql, tenant, job)) {
      return Admission{.job_id = *first, .replay = true};
    }
    require_room(sql, tenant, capacity_);
    const std::string id = insert_job(sql, tenant, job);
    tables::require_within_quota(sql, tenant);
    append_audit(sql, {"tenant:" + tenant, "job.submit", id, "QUEUED", job.request_sha256});
    return Admission{.job_id = id};
  });
}

void Queue::cancel(Epoch epoch, const std::string& tenant, const std::string& job_id) {
  database_.write(epoch, [&](Connection& sql) {
    const std::int64_t job = tables::owned_job(sql, tenant, job_id);
    const int changed = sql.run(
        "UPDATE jobs SET cancel_requested = 1 "
        "WHERE row = ? AND status != 'TERMINAL' AND NOT cancel_requested",
        job);
    if (changed == 0) return;
    const bool started = sql.find_number("SELECT 1 FROM attempts WHERE job = ?", job).has_value();
    if (!started) end_job(sql, job);
    append_audit(sql,
                 {"tenant:" + tenant, "job.cancel", job_id, started ? "REQUESTED" : "CANCELLED"});
  });
}

std::vector<Assignment> Queue::claim(Epoch epoch) {
  return database_.write(epoch, [&](Connection& sql) {
    std::vector<Assignment> assignments;
    for (const std::int64_t slot : free_slots(sql, capacity_.slots)) {
      const std::optional<std::int64_t> job = next_in_turn(sql);
      if (!job) break;
      assignments.push_back(read_assignment(sql, *job, epoch));
      grant_lease(sql, *job, slot, assignments.back().lease, lease_clock_() + kLeaseTime);
    }
    return assignments;
  });
}

std::vector<std::string> Queue::renew(Epoch epoch, const std::vector<Lease>& leases) {
  return database_.write(epoch, [&](Connection& sql) {
    std::vector<std::string> lost;
    for (const Lease& lease : leases) {
      if (const std::optional<LeasedJob> job = find_held(sql, lease, lease_clock_())) {
        sql.run("UPDATE leases SET expires_at = ? WHERE job = ?", lease_clock_() + kLeaseTime,
                job->row);
      } else {
        lost.push_back(lease.attempt_id);
      }
    }
    return lost;
  });
}

bool Queue::publish(const Lease& lease, const Result& result) {
  return database_.write([&](Connection& sql) {
    const std::optional<LeasedJob> job = find_held(sql, lease, lease_clock_());
    if (!job) return false;
    insert_files(sql, *job, "log", result.logs);
    if (result.outcome.deliverable()) insert_files(sql, *job, "artifact", result.artifacts);
    end_attempt(sql, lease.epoch, lease, *job, result.outcome);
    return true;
  });
}

bool Queue::put_back(const Lease& lease) {
  return database_.write([&](Connection& sql) {
    const std::optional<LeasedJob> job = find_held(sql, lease, lease_clock_());
    if (!job) return false;
    sql.run("DELETE FROM leases WHERE job = ?", job->row);
    sql.run("DELETE FROM attempts WHERE job = ?", job->row);
    sql.run("UPDATE jobs SET status = 'QUEUED' WHERE row = ?", job->row);
    if (job->cancel_requested) end_job(sql, job->row);
    append_audit(sql, {server_actor(lease.epoch), "attempt.put_back", lease.job_id,
                       job->cancel_requested ? "CANCELLED" : "QUEUED", lease.attempt_id});
    return true;
  });
}

void Queue::close_orphan(Epoch epoch, const Lease& lease, bool proved_gone,
                         const std::vector<NewFile>& logs) {
  database_.write(epoch, [&](Connection& sql) {
    const std::optional<LeasedJob> job = find_leased(sql, lease);
    if (!job) return;
    if (!job->ended) {
      const Outcome outcome{.workload = job->cancel_requested ? "CANCELLED" : "UNKNOWN",
                            .cleanup = proved_gone ? "VERIFIED" : "QUARANTINED",
                            .stop_proved = proved_gone,
                            .error = "the attempt was interrupted, and is not run again"};
      insert_files(sql, *job, "log", logs);
      end_attempt(sql, epoch, lease, *job, outcome);
    } else if (proved_gone) {
      sql.run("UPDATE attempts SET stop_proved = 1, cleanup_outcome = 'VERIFIED' WHERE job = ?",
              job->row);
      sql.run("DELETE FROM leases WHERE job = ?", job->row);
      append_audit(sql, {server_actor(epoch), "attempt.release", lease.job_id, "VERIFIED",
                         lease.attempt_id});
    }
  });
}

std::vector<Lease> Queue::leases() {
  return database_.read([](Connection& sql) {
    Rows rows = sql.query(
        "SELECT attempts.id, jobs.id, leases.epoch, cancel_requested, status = 'TERMINAL', "
        "sandbox_attempt FROM leases CROSS JOIN attempts USING (job) CROSS JOIN jobs ON row = "
        "job");
    std::vector<Lease> leases;
    while (rows.next()) {
      leases.push_back(
          {rows.text(), rows.text(), rows.number(), rows.flag(), rows.flag(), rows.text()});
    }
    return leases;
  });
}

Load Queue::load() {
  return database_.read([](Connection& sql) {
    Rows rows = sql.query(
        "SELECT (SELECT sum(queued) FROM tenants), sum(status = 'RUNNING'), "
        "sum(status = 'TERMINAL') FROM leases CROSS JOIN jobs ON row = job");
    rows.next();
    return Load{rows.number(), rows.number(), rows.number()};
  });
}

}  // namespace sbx::serve
