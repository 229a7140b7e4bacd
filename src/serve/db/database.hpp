// SQLite, with transactions as the only way in.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "serve/model.hpp"
#include "serve/support.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace sbx::serve {

using Clock = std::function<Milliseconds()>;

class Fenced : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Blob {
  std::string_view bytes;
};

// A statement in progress. Parameters are bound, and columns read, from left to right.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement);

  void bind(std::int64_t value);
  void bind(const std::optional<std::int64_t>& value);
  void bind(std::string_view value);
  void bind(Blob value);

  bool next();
  std::int64_t number();
  bool flag() { return number() != 0; }
  std::optional<std::int64_t> number_or_null();
  std::string text();  // NULL reads as ""

 private:
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;  // reset, not destroyed
  int parameter_ = 0;
  int column_ = 0;
};

class Connection {
 public:
  Connection(const std::string& path, Clock clock);

  [[nodiscard]] Milliseconds time() const { return clock_(); }
  // Throws Fenced unless `epoch` is the current one.
  void require_epoch(Epoch epoch);

  template <typename... Values>
  Rows query(std::string_view sql, const Values&... values) {
    Rows rows(prepared(sql));
    (rows.bind(values), ...);
    return rows;
  }
  // The first column of the first row.
  template <typename... Values>
  std::optional<std::int64_t> find_number(std::string_view sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.number_or_null() : std::nullopt;
  }
  // Returns the number of rows changed.
  template <typename... Values>
  int run(std::string_view sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }
  void run_script(const std::string& sql);
  [[nodiscard]] std::int64_t last_row() const;

  template <typename Action>
  auto transact(std::string_view begin, Action action) {
    run(begin);
    try {
      if constexpr (std::is_void_v<decltype(action(*this))>) {
        action(*this);
        run("COMMIT");
      } else {
        auto result = action(*this);
        run("COMMIT");
        return result;
      }
    } catch (...) {
      roll_back();
      throw;
    }
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
  sqlite3_stmt* prepared(std::string_view sql);
  [[nodiscard]] int changes() const;
  void roll_back();

  Clock clock_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::unordered_map<std::string_view, Statement> statements_;
};

// Step N takes the schema from version N to N + 1. Steps are only ever added.
std::span<const std::string_view> schema_steps();

// For any thread. A read never waits for a write, and a write is on disk when it returns.
class Database {
 public:
  explicit Database(const std::string& path, const Clock& clock = wall_clock,
                    std::span<const std::string_view> schema = schema_steps());

  template <typename Action>
  auto read(Action action) {
    const std::scoped_lock lock(reader_mutex_);
    return reader_.transact("BEGIN", action);
  }
  template <typename Action>
  auto write(Action action) {
    const std::scoped_lock lock(writer_mutex_);
    return writer_.transact("BEGIN IMMEDIATE", action);
  }
  // For a server, which may change nothing once another has taken over.
  template <typename Action>
  auto write(Epoch epoch, Action action) {
    return write([&](Connection& sql) {
      sql.require_epoch(epoch);
      return action(sql);
    });
  }

 private:
  std::mutex writer_mutex_;
  Connection writer_;
  std::mutex reader_mutex_;
  Connection reader_;
};

}  // namespace sbx::serve
