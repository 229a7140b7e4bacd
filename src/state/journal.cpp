#include "state/journal.hpp"

#include <chrono>
#include <nlohmann/json.hpp>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "state/json_line.hpp"

namespace sbx {
namespace {

constexpr int kJournalVersion = 1;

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

// Paths are bytes, and JSON holds only UTF-8.
Json hex_paths(const std::vector<std::string>& paths) {
  Json list = Json::array();
  for (const std::string& path : paths) list.push_back(to_hex(path));
  return list;
}

void read_paths(const Json& line, const char* key, std::vector<std::string>& paths) {
  for (const Json& hex : line.value(key, Json::array())) {
    if (const auto path = from_hex(hex.get<std::string>())) paths.push_back(*path);
  }
}

ProcessIdentity read_process(const Json& line) {
  return {line.at("pid").get<std::uint64_t>(), line.at("start_time").get<std::uint64_t>()};
}

void read_journal_line(const Json& line, JournalContent& content) {
  if (line.contains("journal")) {
    content.known_version = line["journal"] == kJournalVersion;
    content.scope = {line.at("boot_id"), line.at("pid_namespace")};
    content.launcher = read_process(line);
    content.opened = line.at("opened");
    content.profile = line.at("profile");
  }
  if (line.contains("process")) content.processes.push_back(read_process(line));
  read_paths(line, "cgroups", content.cgroups);
  read_paths(line, "temporaries", content.temporary_directories);
  content.deadline = line.value("deadline", content.deadline);
  if (content.cancelled_by == 0) content.cancelled_by = line.value("cancel", 0);
  content.quarantine_reason = line.value("quarantine", content.quarantine_reason);
}

}  // namespace

std::string JournalName::file() const {
  if (stage == Stage::kRunning)
    return formatted("{}.running.{}.{}", attempt_id, cpus.first, cpus.count);
  return attempt_id + (stage == Stage::kWaiting ? ".waiting" : ".quarantined");
}

std::vector<JournalName> list_journals(const StateDirectory& state) {
  std::vector<JournalName> names;
  for (const DirectoryEntry& entry : list_directory(state.attempts())) {
    if (auto name = parse_journal_name(entry.name)) names.push_back(std::move(*name));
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
                             {"start_time", self.start_time}}));
  } catch (const Failure&) {
    journal.remove();
    throw;
  }
  return journal;
}

std::optional<Journal> Journal::open(const StateDirectory& state, const JournalName& name) {
  Fd file = try_open(state.attempts(), name.file(), O_RDWR | O_APPEND | O_NOFOLLOW);
  if (!file && errno == ENOENT) return std::nullopt;
  if (!file) fail_to_record(state, "journal", errno);
  return Journal(state, name, std::move(file));
}

JournalContent Journal::read() const {
  const auto text = try_reread(file_.get(), SIZE_MAX);
  if (!text) fail_step("read the journal " + name_.file(), errno);
  JournalContent content;
  for (const std::string_view piece : split(*text, '\n')) {
    // A torn line is skipped: what it would have named was never made.
    const Json line = Json::parse(piece, nullptr, false);
    try {
      if (line.is_object()) read_journal_line(line, content);
    } catch (const Json::exception&) {
      content.known_version = false;
    }
  }
  return content;
}

bool Journal::owned_by_another() const {
  struct flock lock = whole_file();
  check(fcntl(file_.get(), F_OFD_GETLK, &lock), "test the journal's lock");
  return lock.l_type != F_UNLCK;
}

bool Journal::was_removed() const { return status_of(file_.get()).st_nlink == 0; }

bool Journal::try_own() {
  struct flock lock = whole_file();
  return fcntl(file_.get(), F_OFD_SETLK, &lock) == 0 &&
         try_status(state_->attempts(), name_.file());
}

bool Journal::changed_by_another() const {
  return static_cast<std::uint64_t>(status_of(file_.get()).st_size) != written_;
}

void Journal::append(const std::string& line) {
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
  append(one_line({{"cgroups", hex_paths(directories)}}));
  noted_.cgroups.insert(noted_.cgroups.end(), directories.begin(), directories.end());
}

void Journal::note_temporaries(const std::vector<std::string>& directories) {
  hooks::reach("journal.temporaries");
  append(one_line({{"temporaries", hex_paths(directories)}}));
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
