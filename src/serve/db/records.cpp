#include "serve/db/records.hpp"

#include <limits>

#include "base/text.hpp"
#include "serve/db/tables.hpp"
#include "serve/problem.hpp"

namespace sbx::serve {
namespace {

// Small, because a job can hold tens of megabytes and other writers wait meanwhile.
constexpr std::int64_t kExpiryBatch = 16;
constexpr std::int64_t kAuditExpiryBatch = 4096;

void read_attempt(Connection& sql, std::int64_t row, Job& job) {
  Rows rows = sql.query(
      "SELECT id, started_at, workload_outcome, artifact_outcome, cleanup_outcome, stop_proved, "
      "delivered, exit_code, error, details FROM attempts WHERE job = ?",
      row);
  if (!rows.next()) {
    if (job.finished_at) job.outcome = never_started("CANCELLED", "");
    return;
  }
  job.attempt_id = rows.text();
  job.started_at = rows.number();
  if (!job.finished_at) return;
  job.outcome = Outcome{.workload = rows.text(),
                        .artifacts = rows.text(),
                        .cleanup = rows.text(),
                        .stop_proved = rows.flag(),
                        .delivered = rows.flag(),
                        .exit_code = rows.number_or_null(),
                        .error = rows.text(),
                        .details = rows.text()};
}

Job read_job(Connection& sql, std::int64_t row) {
  Rows rows = sql.query(
      "SELECT id, status, cancel_requested, runtime, runtime_digest, bundle, profile, "
      "idempotency_key, request_sha256, submitted_at, finished_at FROM jobs WHERE row = ?",
      row);
  rows.next();
  Job job{.id = rows.text(),
          .status = rows.text(),
          .cancel_requested = rows.flag(),
          .runtime = rows.text(),
          .runtime_digest = rows.text(),
          .bundle = rows.text(),
          .profile = rows.text(),
          .idempotency_key = rows.text(),
          .request_sha256 = rows.text(),
          .submitted_at = rows.number(),
          .finished_at = rows.number_or_null()};
  read_attempt(sql, row, job);
  if (!job.outcome) return job;
  job.logs = tables::select_files(sql, "job = ?1 AND kind = ?2", row, "log");
  if (job.outcome->deliverable()) {
    job.artifacts = tables::select_files(sql, "job = ?1 AND kind = ?2", row, "artifact");
  }
  return job;
}

// `query` selects the row and the id of what is to go from `table`.
bool expire_from(Connection& sql, std::string_view table, std::string_view query,
                 Milliseconds before) {
  std::vector<std::pair<std::int64_t, std::string>> expired;
  for (Rows rows = sql.query(query, before, kExpiryBatch); rows.next();) {
    const std::int64_t row = rows.number();
    expired.emplace_back(row, rows.text());
  }
  for (const auto& [row, id] : expired) {
    sql.run(formatted("DELETE FROM {} WHERE row = ?", table), row);
    tables::append_audit(sql, {"retention", "record.expire", id, "DELETED"});
  }
  return std::ssize(expired) == kExpiryBatch;
}

}  // namespace

Job Records::job(const std::string& tenant, const std::string& id) {
  return database_.read(
      [&](Connection& sql) { return read_job(sql, tables::owned_job(sql, tenant, id)); });
}

std::vector<Job> Records::jobs(const std::string& tenant, const std::string& after,
                               std::int64_t limit) {
  return database_.read([&](Connection& sql) {
    const std::int64_t below = after.empty() ? std::numeric_limits<std::int64_t>::max()
                                             : tables::owned_job(sql, tenant, after);
    Rows rows =
        sql.query("SELECT row FROM jobs WHERE tenant = ? AND row < ? ORDER BY 1 DESC LIMIT ?",
                  tenant, below, limit);
    std::vector<Job> found;
    while (rows.next()) found.push_back(read_job(sql, rows.number()));
    return found;
  });
}

std::optional<std::string> Records::replayed(const std::string& tenant, const Submission& job) {
  return database_.read([&](Connection& sql) { return tables::find_replayed(sql, tenant, job); });
}

void Records::delete_job(Epoch epoch, const std::string& tenant, const std::string& id) {
  database_.write(epoch, [&](Connection& sql) {
    const int deleted = sql.run(
        "DELETE FROM jobs WHERE row = ? AND status = 'TERMINAL' "
        "AND row NOT IN (SELECT job FROM leases)",
        tables::owned_job(sql, tenant, id));
    if (deleted == 0) {
      refuse(Status::kConflict, "{} has not ended with its cleanup verified; cancel it or wait",
             id);
    }
    tables::append_audit(sql, {"tenant:" + tenant, "job.delete", id, "DELETED"});
  });
}

StoredFile Records::add_input(Epoch epoch, const std::string& tenant, const NewFile& input) {
  return database_.write(epoch, [&](Connection& sql) {
    StoredFile file = tables::insert_file(sql, {tenant}, "input", input.facts);
    tables::require_within_quota(sql, tenant);
    tables::insert_content(sql, file, input.content.get());
    tables::append_audit(sql,
                         {"tenant:" + tenant, "input.add", file.id, "STORED", file.facts.sha256});
    return file;
  });
}

StoredFile Records::input(const std::string& tenant, const std::string& id) {
  return database_.read([&](Connection& sql) { return tables::owned_input(sql, tenant, id); });
}

void Records::delete_input(Epoch epoch, const std::string& tenant, const std::string& id) {
  database_.write(epoch, [&](Connection& sql) {
    const int deleted =
        sql.run("DELETE FROM files WHERE row = ? AND row NOT IN (SELECT input FROM holds)",
                tables::owned_input(sql, tenant, id).row);
    if (deleted == 0) refuse(Status::kConflict, "a job that has not ended needs {}", id);
    tables::append_audit(sql, {"tenant:" + tenant, "input.delete", id, "DELETED"});
  });
}

std::string Records::read(const StoredFile& file, Bytes offset, Bytes length) {
  if (offset >= file.facts.length) return {};
  const Bytes skipped = offset % tables::kChunkSize;
  const std::string bytes = database_.read([&](Connection& sql) {
    Rows rows = sql.query(
        "SELECT bytes FROM chunks WHERE file = ? AND position >= ? AND position < ? "
        "ORDER BY position",
        file.row, offset - skipped, offset + length);
    std::string chunks;
    while (rows.next()) chunks += rows.text();
    return chunks;
  });
  return bytes.empty() ? bytes : bytes.substr(skipped, length);
}

void Records::append_audit(Epoch epoch, const std::vector<AuditRecord>& records) {
  database_.write(epoch, [&](Connection& sql) {
    for (const AuditRecord& record : records) tables::append_audit(sql, record);
  });
}

void Records::for_each_audit_record(const std::function<void(const AuditRecord&)>& visit) {
  database_.read([&](Connection& sql) {
    Rows rows = sql.query(
        "SELECT actor, action, subject, outcome, detail, sequence, time, version, retention_class "
        "FROM audit ORDER BY sequence");
    while (rows.next()) {
      visit({rows.text(), rows.text(), rows.text(), rows.text(), rows.text(), rows.number(),
             rows.number(), rows.number(), rows.text()});
    }
  });
}

bool Records::expire_some(Epoch epoch, const Retention& retention) {
  return database_.write(epoch, [&](Connection& sql) {
    const bool more_jobs = expire_from(sql, "jobs",
                                       "SELECT row, id FROM jobs WHERE finished_at < ? "
                                       "AND row NOT IN (SELECT job FROM leases) LIMIT ?",
                                       sql.time() - retention.results);
    const bool more_inputs =
        expire_from(sql, "files",
                    "SELECT row, id FROM files WHERE job IS NULL AND used_at < ? "
                    "AND row NOT IN (SELECT input FROM holds) LIMIT ?",
                    sql.time() - retention.results);
    // The oldest records are the first, so this needs no index on the time.
    const int audit_records = sql.run(
        "DELETE FROM audit WHERE sequence < (SELECT min(sequence) FROM audit) + ? AND time < ?",
        kAuditExpiryBatch, sql.time() - retention.audit);
    return more_jobs || more_inputs || audit_records == kAuditExpiryBatch;
  });
}

}  // namespace sbx::serve
