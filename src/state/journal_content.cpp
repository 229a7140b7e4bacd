#include "state/journal_content.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "state/json_line.hpp"
#include "state/lines.hpp"

namespace sbx {
namespace {

// The first release named all the directories of a delivery in one line.
constexpr LineBounds kJournalBounds{.line = 8U << 20U, .file = 32U << 20U};
// Of one that is too long in any case, only the start is of use.
constexpr LineBounds kJournalStart{.line = 64U << 10U, .file = 64U << 10U};

std::string read_path(const Json& hex) {
  auto path = from_hex(hex.get<std::string>());
  if (!path || !path->starts_with('/')) fail("a line is garbled");
  return std::move(*path);
}

void read_paths(const Json& line, const char* key, std::vector<std::string>& paths) {
  if (!line.contains(key)) return;
  for (const Json& hex : line[key].get_ref<const Json::array_t&>()) paths.push_back(read_path(hex));
}

ProcessIdentity read_process(const Json& line) {
  return {line.at("pid").get<std::uint64_t>(), line.at("start_time").get<std::uint64_t>()};
}

void read_journal_line(const Json& line, JournalContent& content) {
  if (line.contains("journal")) {
    content.known_version = line["journal"].get<std::int64_t>() == kJournalVersion;
    content.opened = line.at("opened");
    content.profile = line.at("profile");
    content.scope = {line.at("boot_id"), line.at("pid_namespace")};
    content.launcher = read_process(line);
  }
  if (line.contains("process")) content.processes.push_back(read_process(line));
  read_paths(line, "cgroups", content.cgroups);
  read_paths(line, "temporaries", content.temporary_directories);
  if (line.contains("delivery_list")) content.delivery_list = read_path(line["delivery_list"]);
  if (line.contains("delivered") && content.delivered != true) {
    content.tells_of_delivery = true;
    content.delivered.reset();
    if (!line["delivered"].is_null()) content.delivered = line["delivered"].get<bool>();
  }
  content.deadline = line.value("deadline", content.deadline);
  if (content.cancelled_by == 0) content.cancelled_by = line.value("cancel", 0);
  content.quarantine_reason = line.value("quarantine", content.quarantine_reason);
}

// A torn line is skipped: what it would have named was never made. A full disk leaves the start
// of one, and a power cut may leave NULs for what was not synced.
void read_unless_torn(std::string_view text, JournalContent& content) try {
  if (text.find('\0') != std::string_view::npos) {
    if (content.last_written < read_clock(CLOCK_REALTIME) - now()) return;  // before boot
    fail("it holds NUL bytes");
  }
  if (!text.starts_with('{')) fail("a line is garbled");
  read_journal_line(parse_stored_line(text), content);
} catch (const Json::parse_error& error) {
  if (error.byte <= text.size()) fail("a line is garbled");
} catch (const Json::exception&) {
  fail("a line is garbled");
}

}  // namespace

JournalContent read_journal_content(int file) {
  JournalContent content;
  try {
    const FileStatus status = status_of(file);
    content.last_written = to_nanoseconds(status.st_mtim);
    const bool fits = static_cast<std::uint64_t>(status.st_size) <= kJournalBounds.file;
    const bool within_bounds =
        read_lines(file, fits ? kJournalBounds : kJournalStart, [&](std::string_view text) {
          read_unless_torn(text, content);
          return true;
        });
    if (!within_bounds) fail("it is too long");
    const bool names_resources = !content.processes.empty() || !content.cgroups.empty() ||
                                 !content.temporary_directories.empty();
    if (names_resources && content.scope.boot_id.empty()) fail("its first line is missing");
  } catch (const Failure& failure) {
    content.damage = failure.cause();
  }
  return content;
}

}  // namespace sbx
