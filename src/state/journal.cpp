#include "state/journal.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "state/json_line.hpp"

namespace sbx {
namespace {

std::optional<JournalName> parse_journal_name(std::string_view file) {
  using enum JournalName::Stage;
  const auto parts = split(file, '.');
  if (parts.size() == 2 && parts[1] == "waiting") return {{std::string(parts[0]), kWaiting}};
  if (parts.size() == 2 && parts[1] == "quarantined")
    return {{std::string(parts[0]), kQuarantined}};
  if (parts.size() != 4 || parts[1] != "running") return std::nullopt;
  return {{std::string(parts[0]),
           kRunning,
           {leading_number(parts[2]).value_or(0), leading_number(parts[3]).value_or(0)}}};
}

struct flock whole_file() {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET};
}

// Paths are bytes, and JSON holds only UTF-8. Many take several lines, since a line is read whole.
std::string path_lines(const char* key, const std::vector<std::string>& paths) {
  constexpr std::size_t kPathsPerLine = 16;
  std::vector<std::string> lines;
  for (std::size_t first = 0; first < paths.size(); first += kPathsPerLine) {
    Json list = Json::array();
    for (std::size_t at = first; at < std::min(first + kPathsPerLine, paths.size()); ++at)
      list.push_back(to_hex(paths[at]));
    lines.push_back(one_line({{key, list}}));
  }
  return join(lines, "\n");
}

}  // namespace

std::string JournalName::file() const {
  if (!listed_as.empty()) return listed_as;
  if (stage == Stage::kRunning)
    return formatted("{}.running.{}.{}", attempt_id, cpus.first, cpus.count);
  return attempt_id + (stage == Stage::kWaiting ? ".waiting" : ".quarantined");
}

std::vector<JournalName> list_journals(const StateDirectory& state) {
  std::vector<JournalName> names;
  for (const DirectoryEntry& entry : list_directory(state.attempts())) {
    std::optional<JournalName> name = parse_journal_name(entry.name);
    if (!name) continue;
    name->listed_as = entry.name;
    names.push_back(std::move(*name));
  }
  return names;
}

Journal Journal::create(const StateDirectory& state, const JournalName& name,
                        const std::string& profile) {
  Journal journal(
      state, name,
      try_open(state.attempts(), name.file(), O_RDWR | O_APPEND | O_CREAT | O_EXCL, 0600));
  if (!journal.file_) fail_to_record(state, "journal", errno);
  try {
    if (!journal.try_own()) fail_to_record(state, "journal", errno);
    const PidScope scope = current_pid_scope();
    const ProcessIdentity self = identify(getpid(), "/proc/self");
    journal.append(one_line({{"journal", kJournalVersion},
                             {"opened", utc_timestamp()},
                             {"profile", profile},
                             {"boot_id", scope.boot_id},
                             {"pid_namespace", scope.pid_namespace},
                             {"pid", self.pid},
                             {"start_time", self.start_time},
                             {"delivered", false}}));
  } catch (const Failure&) {
    journal.remove();
    throw;
  }
  return journal;
}

std::optional<Journal> Journal::open(const StateDirectory& state, const JournalName& name) {
  const std::string file = name.file();
  const auto status = try_status(state.attempts(), file, AT_SYMLINK_NOFOLLOW);
  if (!status && errno == ENOENT) return std::nullopt;
  Journal journal(state, name, {});
  if (!status || !S_ISREG(status->st_mode)) {
    journal.why_unopened_ = status ? "it is not a regular file" : error_text(errno);
    return journal;
  }
  // Only its lock can show that its launcher lives, so it is worth opening.
  if ((status->st_mode & 0600U) != 0600U && status->st_uid == geteuid() && status->st_nlink == 1)
    std::ignore = fchmodat(state.attempts(), file.c_str(), 0600, AT_SYMLINK_NOFOLLOW);
  journal.file_ = try_open(state.attempts(), file, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
  if (journal.file_) return journal;
  if (errno == ENOENT) return std::nullopt;
  // Any other error is ours or the file system's, and says nothing of this journal.
  if (errno != EACCES && errno != EPERM && errno != EIO) fail_to_record(state, "journal", errno);
  journal.why_unopened_ = error_text(errno);
  return journal;
}

JournalContent Journal::read() const {
  return file_ ? read_journal_content(file_.get()) : JournalContent{.damage = why_unopened_};
}

bool Journal::owned_by_another() const {
  if (!file_) return false;
  struct flock lock = whole_file();
  check(fcntl(file_.get(), F_OFD_GETLK, &lock), "test the journal's lock");
  return lock.l_type != F_UNLCK;
}

bool Journal::was_removed() const { return file_ && status_of(file_.get()).st_nlink == 0; }

bool Journal::try_own() {
  struct flock lock = whole_file();
  if (file_ && fcntl(file_.get(), F_OFD_SETLK, &lock) < 0) return false;
  return try_status(state_->attempts(), name_.file(), AT_SYMLINK_NOFOLLOW) || errno != ENOENT;
}

bool Journal::changed_by_another() const {
  return static_cast<std::uint64_t>(status_of(file_.get()).st_size) != written_;
}

void Journal::append(const std::string& line) {
  if (!file_) fail(ErrorCode::kStateUnusable, "cannot write the journal: {}", why_unopened_);
  // The newline comes first too, so that a torn line cannot spoil the next.
  const std::string framed =
      (written_ == 0 && status_of(file_.get()).st_size > 0 ? "\n" : "") + line + "\n";
  if (!try_write_all(file_.get(), framed)) {
    written_ = 0;
    fail_to_record(*state_, "journal", errno);
  }
  written_ += framed.size();
}

void Journal::note_deadline(Nanoseconds deadline) { append(one_line({{"deadline", deadline}})); }

void Journal::note_process(std::string_view role, const ProcessIdentity& process) {
  append(one_line({{"process", role}, {"pid", process.pid}, {"start_time", process.start_time}}));
}

void Journal::note_cgroups(const std::vector<std::string>& directories) {
  append(path_lines("cgroups", directories));
  noted_.cgroups.insert(noted_.cgroups.end(), directories.begin(), directories.end());
}

void Journal::note_temporaries(const std::vector<std::string>& directories) {
  hooks::reach("journal.temporaries");
  append(path_lines("temporaries", directories));
}

void Journal::note_delivery_list(const std::string& path) {
  append(one_line({{"delivery_list", to_hex(path)}}));
}

void Journal::note_delivered(std::optional<bool> delivered) {
  append(one_line({{"delivered", delivered ? Json(*delivered) : Json()}}));
}

void Journal::note_cancel(int signal) { append(one_line({{"cancel", signal}})); }

void Journal::note_quarantine(const std::string& reason) {
  append(one_line({{"quarantine", reason}}));
}

void Journal::sync() const {
  if (fsync(file_.get()) < 0 || fsync(state_->attempts()) < 0) {
    fail_to_record(*state_, "journal", errno);
  }
}

void Journal::rename_to(const JournalName& name) {
  const int attempts = state_->attempts();
  if (renameat(attempts, name_.file().c_str(), attempts, name.file().c_str()) < 0) {
    fail_to_record(*state_, "journal", errno);
  }
  name_ = name;
}

void Journal::remove() {
  if (unlinkat(state_->attempts(), name_.file().c_str(), 0) < 0 && errno != ENOENT) {
    fail_to_record(*state_, "journal", errno);
  }
}

void Journal::discard() {
  const int attempts = state_->attempts();
  const std::string file = name_.file();
  if (unlinkat(attempts, file.c_str(), 0) == 0 || errno == ENOENT ||
      unlinkat(attempts, file.c_str(), AT_REMOVEDIR) == 0 ||
      renameat(attempts, file.c_str(), attempts, (name_.attempt_id + ".discarded").c_str()) == 0) {
    return;
  }
  fail_to_record(*state_, "journal", errno);
}

std::string utc_timestamp() {
  // gmtime would read the host's time zone file, for nothing.
  namespace chrono = std::chrono;
  const auto time = chrono::floor<chrono::milliseconds>(chrono::system_clock::now());
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  return formatted("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                   static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                   clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                   clock.subseconds().count());
}

}  // namespace sbx
