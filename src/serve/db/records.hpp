// What tenants own: jobs, their files, and inputs. Whatever takes a tenant refuses with 404 unless
// that tenant owns the object, so another's object cannot be told from a missing one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "serve/db/database.hpp"

namespace sbx::serve {

struct Retention {
  Milliseconds results = 14 * kDay;
  Milliseconds audit = 90 * kDay;
};

class Records {
 public:
  explicit Records(Database& database) : database_(database) {}

  Job job(const std::string& tenant, const std::string& id);
  // Newest first, starting after the job `after` unless that is empty.
  std::vector<Job> jobs(const std::string& tenant, const std::string& after, std::int64_t limit);
  // The id of the job that has this one's key. Refuses with 409 if their payloads differ.
  std::optional<std::string> replayed(const std::string& tenant, const Submission& job);
  void delete_job(Epoch epoch, const std::string& tenant, const std::string& id);

  StoredFile add_input(Epoch epoch, const std::string& tenant, const NewFile& input);
  StoredFile input(const std::string& tenant, const std::string& id);
  void delete_input(Epoch epoch, const std::string& tenant, const std::string& id);

  // Shorter than `length` only where the file ends, or if it has been deleted.
  std::string read(const StoredFile& file, Bytes offset, Bytes length);

  void append_audit(Epoch epoch, const std::vector<AuditRecord>& records);
  void for_each_audit_record(const std::function<void(const AuditRecord&)>& visit);

  // Removes a few of the records whose time is up. True if there may be more.
  bool expire_some(Epoch epoch, const Retention& retention);

 private:
  Database& database_;
};

}  // namespace sbx::serve
