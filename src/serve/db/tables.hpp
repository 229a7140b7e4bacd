// Steps that several transactions of the database share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "serve/db/database.hpp"

namespace sbx::serve::tables {

constexpr Bytes kChunkSize = 64 * kKibibyte;

void append_audit(Connection& sql, const AuditRecord& record);

struct FileOwner {
  std::string tenant;
  std::optional<std::int64_t> job;
};
StoredFile insert_file(Connection& sql, const FileOwner& owner, std::string_view kind,
                       const FileFacts& facts);
void insert_content(Connection& sql, const StoredFile& file, std::string_view bytes);
void insert_content(Connection& sql, const StoredFile& file, int source);
// `condition` follows WHERE, and takes `key` as ?1 and `qualifier` as ?2.
std::vector<StoredFile> select_files(Connection& sql, std::string_view condition, std::int64_t key,
                                     std::string_view qualifier);
// Refuses with 404 unless the tenant owns it.
StoredFile owned_input(Connection& sql, const std::string& tenant, const std::string& id);
std::int64_t owned_job(Connection& sql, const std::string& tenant, const std::string& id);
// The job that has this one's key. Refuses with 409 if their payloads differ.
std::optional<std::string> find_replayed(Connection& sql, const std::string& tenant,
                                         const Submission& job);
// Refuses with 413 if what this transaction stored took the tenant past its quota.
void require_within_quota(Connection& sql, const std::string& tenant);

std::vector<std::string> list_from(std::string_view lines);

}  // namespace sbx::serve::tables
