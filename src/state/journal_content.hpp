// What a journal says. Reading it takes bounded time and memory, whatever the file holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/process/identity.hpp"

namespace sbx {

constexpr int kJournalVersion = 1;

struct JournalContent {
  bool known_version = true;
  std::string damage;  // what is wrong with it; the rest is from the lines before that
  PidScope scope;
  ProcessIdentity launcher;
  std::string opened;
  std::string profile;
  Nanoseconds deadline = 0;
  Nanoseconds last_written = 0;  // by the calendar
  std::vector<ProcessIdentity> processes;
  std::vector<std::string> cgroups;  // parents first
  std::vector<std::string> temporary_directories;
  std::string delivery_list;
  bool tells_of_delivery = false;  // the first release's journals do not
  std::optional<bool> delivered;
  int cancelled_by = 0;
  std::string quarantine_reason;

  [[nodiscard]] bool usable() const { return known_version && damage.empty(); }
};

JournalContent read_journal_content(int file);

}  // namespace sbx
