#include "serve/db/database.hpp"

#include <sqlite3.h>

#include "base/failure.hpp"

namespace sbx::serve {
namespace {

constexpr int kBusyTimeoutMilliseconds = 30'000;  // the other writer is an operator's command

void expect_ok(int code, sqlite3* handle) {
  if (code == SQLITE_OK) return;
  fail("cannot use the database {}: {}", sqlite3_db_filename(handle, "main"),
       sqlite3_errmsg(handle));
}

void expect_ok(int code, sqlite3_stmt* statement) { expect_ok(code, sqlite3_db_handle(statement)); }

// SQLite takes a null pointer for NULL, where an empty view means "".
const char* start_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

// When two processes create the database at once, SQLite fails one of them instead of waiting.
void enter_wal_mode(sqlite3* handle) {
  int code = SQLITE_BUSY;
  for (int tries = 0; code == SQLITE_BUSY && tries < 100; ++tries) {
    if (tries > 0) sqlite3_sleep(20);
    code = sqlite3_exec(handle, "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
  }
  expect_ok(code, handle);
}

void migrate(Connection& sql, const std::string& path, std::span<const std::string_view> steps) {
  const auto version = static_cast<std::size_t>(sql.find_number("PRAGMA user_version").value_or(0));
  if (version > steps.size()) {
    fail("{} has schema version {}, and this sbx-serve knows only {}; run a newer sbx-serve", path,
         version, steps.size());
  }
  if (version == steps.size()) return;
  for (const std::string_view step : steps.subspan(version)) sql.run_script(std::string(step));
  sql.run_script(formatted("PRAGMA user_version = {}", steps.size()));
}

}  // namespace

Rows::Rows(sqlite3_stmt* statement) : statement_(statement, sqlite3_reset) {}

void Rows::bind(std::int64_t value) {
  expect_ok(sqlite3_bind_int64(statement_.get(), ++parameter_, value), statement_.get());
}

void Rows::bind(const std::optional<std::int64_t>& value) {
  if (value) {
    bind(*value);
  } else {
    expect_ok(sqlite3_bind_null(statement_.get(), ++parameter_), statement_.get());
  }
}

void Rows::bind(std::string_view value) {
  expect_ok(sqlite3_bind_text64(statement_.get(), ++parameter_, start_of(value), value.size(),
                                SQLITE_TRANSIENT, SQLITE_UTF8),
            statement_.get());
}

void Rows::bind(Blob value) {
  expect_ok(sqlite3_bind_blob64(statement_.get(), ++parameter_, start_of(value.bytes),
                                value.bytes.size(), SQLITE_TRANSIENT),
            statement_.get());
}

bool Rows::next() {
  column_ = 0;
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) expect_ok(code, statement_.get());
  return code == SQLITE_ROW;
}

std::int64_t Rows::number() { return sqlite3_column_int64(statement_.get(), column_++); }

std::optional<std::int64_t> Rows::number_or_null() {
  const bool is_null = sqlite3_column_type(statement_.get(), column_) == SQLITE_NULL;
  const std::int64_t value = number();
  return is_null ? std::nullopt : std::optional(value);
}

std::string Rows::text() {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column_));
  const int length = sqlite3_column_bytes(statement_.get(), column_++);
  return bytes == nullptr ? std::string() : std::string(bytes, length);
}

Connection::Connection(const std::string& path, Clock clock)
    : clock_(std::move(clock)), handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int code =
      sqlite3_open_v2(path.c_str(), &handle,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (code != SQLITE_OK) fail("cannot open the database {}: {}", path, sqlite3_errstr(code));
  sqlite3_busy_timeout(handle, kBusyTimeoutMilliseconds);
  enter_wal_mode(handle);
  run_script(
      "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
      "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
      "PRAGMA journal_size_limit = 16777216");
}

void Connection::require_epoch(Epoch epoch) {
  const Epoch current = find_number("SELECT epoch FROM ownership").value_or(0);
  if (current != epoch) {
    throw Fenced(formatted("epoch {} has taken over the state from epoch {}", current, epoch));
  }
}

void Connection::run_script(const std::string& sql) {
  expect_ok(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr), handle_.get());
}

std::int64_t Connection::last_row() const { return sqlite3_last_insert_rowid(handle_.get()); }

int Connection::changes() const { return sqlite3_changes(handle_.get()); }

void Connection::roll_back() { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

sqlite3_stmt* Connection::prepared(std::string_view sql) {
  if (const auto known = statements_.find(sql); known != statements_.end()) {
    return known->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  expect_ok(sqlite3_prepare_v3(handle_.get(), sql.data(), static_cast<int>(sql.size()),
                               SQLITE_PREPARE_PERSISTENT, &statement, nullptr),
            handle_.get());
  // The key is the statement's own copy of its text, so it lives as long as the entry.
  return statements_.emplace(sqlite3_sql(statement), Statement(statement, sqlite3_finalize))
      .first->second.get();
}

Database::Database(const std::string& path, const Clock& clock,
                   std::span<const std::string_view> schema)
    : writer_(path, clock), reader_(path, clock) {
  write([&](Connection& sql) { migrate(sql, path, schema); });
  reader_.run_script("PRAGMA query_only = ON");
}

}  // namespace sbx::serve
