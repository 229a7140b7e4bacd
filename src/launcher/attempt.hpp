// One attempt, from its slot to its last record. Every path, errors included, ends in close().
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launcher/backend.hpp"
#include "state/audit.hpp"

namespace sbx {

struct AttemptSetup {
  const Plan& plan;
  BackendFactory make_backend;
  std::string profile_name;
  AuditFields description;  // what the audit log says of the attempt when it starts
  std::vector<std::string> alert_command;
};

std::string new_attempt_id();

class Attempt {
 public:
  // `result` has its id, and gets the rest.
  Attempt(AttemptSetup setup, AttemptResult& result, Console& console,
          const CancelSignals& signals);

  void run();

  // The journal outlives run(), so that it can name the report's temporary too.
  void announce_temporary_in(const std::string& directory);
  void release_slot();

 private:
  void perform(Step step);
  bool wait_for_slot();
  void start();
  void export_files();
  void clean_up();
  void deliver_files();
  void close();

  int cancelled();
  void record_start();
  void journal_temporaries(const std::vector<std::string>& directories);
  void prepare_delivery();
  void note_failure(const std::exception& failure);
  void require_time_left() const;
  void alert(const std::string& attempt_id, const std::string& reason);

  AttemptSetup setup_;
  const Plan& plan_;
  AttemptResult& result_;
  Console& console_;
  const CancelSignals& signals_;
  Lifecycle lifecycle_;
  std::optional<StateDirectory> state_;
  std::optional<Journal> journal_;
  std::optional<AttemptContext> context_;
  std::unique_ptr<Backend> backend_;
  std::set<std::string> temporaries_on_disk_;  // directories
  bool closed_in_audit_ = false;
};

}  // namespace sbx
