#include "serve/db/tables.hpp"

#include <array>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "serve/problem.hpp"

namespace sbx::embedded {
std::string_view schema_1_sql();
}

namespace sbx::serve {

std::span<const std::string_view> schema_steps() {
  static const std::array steps{embedded::schema_1_sql()};
  return steps;
}

namespace tables {
namespace {

void insert_chunk(Connection& sql, const StoredFile& file, Bytes position, std::string_view bytes) {
  sql.run("INSERT INTO chunks VALUES (?, ?, ?)", file.row, position, Blob{bytes});
}

}  // namespace

void append_audit(Connection& sql, const AuditRecord& record) {
  sql.run(
      "INSERT INTO audit (time, actor, action, subject, outcome, detail) VALUES (?, ?, ?, ?, ?, ?)",
      sql.time(), record.actor, record.action, record.subject, record.outcome, record.detail);
}

StoredFile insert_file(Connection& sql, const FileOwner& owner, std::string_view kind,
                       const FileFacts& facts) {
  const std::string id = random_id(formatted("{}-", kind));
  sql.run("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", owner.tenant, owner.job,
          kind, id, facts.name, facts.media_type, facts.sha256, facts.length, facts.truncated,
          sql.time());
  return {.row = sql.last_row(), .id = id, .facts = facts};
}

void insert_content(Connection& sql, const StoredFile& file, std::string_view bytes) {
  for (Bytes position = 0; position < file.facts.length; position += kChunkSize) {
    insert_chunk(sql, file, position, bytes.substr(position, kChunkSize));
  }
}

void insert_content(Connection& sql, const StoredFile& file, int source) {
  for (Bytes position = 0; position < file.facts.length; position += kChunkSize) {
    const Bytes length = std::min(kChunkSize, file.facts.length - position);
    const std::string bytes = read_range(source, position, length);
    if (std::ssize(bytes) != length) fail("{} ended early", escaped(file.facts.name));
    insert_chunk(sql, file, position, bytes);
  }
}

std::vector<StoredFile> select_files(Connection& sql, std::string_view condition, std::int64_t key,
                                     std::string_view qualifier) {
  Rows rows = sql.query(formatted("SELECT row, id, name, media_type, sha256, length, truncated "
                                  "FROM files WHERE {} ORDER BY row",
                                  condition),
                        key, qualifier);
  std::vector<StoredFile> files;
  while (rows.next()) {
    files.push_back({.row = rows.number(),
                     .id = rows.text(),
                     .facts = {.name = rows.text(),
                               .media_type = rows.text(),
                               .sha256 = rows.text(),
                               .length = rows.number(),
                               .truncated = rows.flag()}});
  }
  return files;
}

StoredFile owned_input(Connection& sql, const std::string& tenant, const std::string& id) {
  const auto row = sql.find_number(
      "SELECT row FROM files WHERE kind = 'input' AND id = ? AND tenant = ?", id, tenant);
  if (!row) refuse(Status::kNotFound, "you have no input {}", escaped(id));
  return select_files(sql, "row = ?1 AND tenant = ?2", *row, tenant).at(0);
}

std::int64_t owned_job(Connection& sql, const std::string& tenant, const std::string& id) {
  const auto row = sql.find_number("SELECT row FROM jobs WHERE id = ? AND tenant = ?", id, tenant);
  if (!row) refuse(Status::kNotFound, "you have no job {}", escaped(id));
  return *row;
}

std::optional<std::string> find_replayed(Connection& sql, const std::string& tenant,
                                         const Submission& job) {
  Rows rows =
      sql.query("SELECT id, request_sha256 FROM jobs WHERE tenant = ? AND idempotency_key = ?",
                tenant, job.idempotency_key);
  if (!rows.next()) return std::nullopt;
  std::string id = rows.text();
  if (rows.text() != job.request_sha256) {
    refuse(Status::kConflict,
           "this idempotency_key belongs to {}, whose payload differs; use a new key", id);
  }
  return id;
}

void require_within_quota(Connection& sql, const std::string& tenant) {
  const auto quota =
      sql.find_number("SELECT quota FROM tenants WHERE name = ? AND stored > quota", tenant);
  if (quota) {
    refuse(Status::kTooLarge,
           "this would exceed your storage quota of {} bytes; delete finished jobs or inputs",
           *quota);
  }
}

std::vector<std::string> list_from(std::string_view lines) {
  const std::vector<std::string_view> items = split(lines, '\n');
  return {items.begin(), items.end()};
}

}  // namespace tables
}  // namespace sbx::serve
