#include "state/delivery/list.hpp"

#include <algorithm>
#include <cstdio>

#include "base/failure.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "protocol/export/paths.hpp"
#include "state/json_line.hpp"
#include "state/lines.hpp"
#include "state/temporaries.hpp"

namespace sbx {
namespace {

constexpr int kListVersion = 1;
constexpr LineBounds kListBounds{.line = 8192, .file = std::uint64_t{1} << 30U};

Json mark_as_json(const FileMark& mark) {
  return Json::array({mark.inode, mark.mode, mark.size, mark.modified});
}

FileMark read_mark(const Json& mark) { return {mark.at(0), mark.at(1), mark.at(2), mark.at(3)}; }

std::string list_text(const DeliveryList& list, std::uint64_t own_inode) {
  std::string text = one_line({{"delivery", kListVersion},
                               {"attempt_id", list.attempt_id},
                               {"inode", own_inode},
                               {"files", list.files.size()}}) +
                     "\n";
  for (const ListedFile& file : list.files) {
    text += one_line({{"path", to_hex(file.path)},
                      {"sha256", file.sha256},
                      {"fresh", mark_as_json(file.fresh)},
                      {"earlier", file.earlier ? mark_as_json(*file.earlier) : Json()},
                      {"changed", file.earlier_changed}}) +
            "\n";
  }
  return text;
}

bool read_listed_file(const Json& line, DeliveryList& list) {
  ListedFile& file = list.files.emplace_back();
  file.path = from_hex(line.at("path").get<std::string>()).value_or("");
  file.sha256 = line.at("sha256");
  file.fresh = read_mark(line.at("fresh"));
  if (!line.at("earlier").is_null()) file.earlier = read_mark(line.at("earlier"));
  file.earlier_changed = line.at("changed");
  return !file.path.empty() && plain_relative_path(file.path) == file.path &&
         !name_defect(file.path);
}

// Some file systems give every file one owner, who is not the caller.
bool may_speak_for_its_directories(const DeliveryList& list, uid_t owner) {
  return owner == geteuid() || std::ranges::all_of(list.directories(), [&](const auto& directory) {
           const auto status = try_status(AT_FDCWD, directory, AT_SYMLINK_NOFOLLOW);
           return !status || status->st_uid == owner;
         });
}

}  // namespace

FileMark mark_of(const FileStatus& status) {
  return {status.st_ino, status.st_mode, status.st_size, to_nanoseconds(status.st_mtim)};
}

std::string DeliveryList::directory_of(const ListedFile& file) const {
  return child_path(destination, parent_of(file.path));
}

std::set<std::string> DeliveryList::directories() const {
  std::set<std::string> all;
  if (!stored_at.empty()) all.insert(destination);
  for (const ListedFile& file : files) all.insert(directory_of(file));
  return all;
}

std::string delivery_list_path(const std::string& destination) {
  return child_path(destination, formatted("{}delivery-{}", kTemporaryPrefix, geteuid()));
}

void store_delivery_list(const DeliveryList& list) {
  const std::string shown = escaped(list.stored_at);
  const Fd directory = try_open_without_links(AT_FDCWD, list.destination, O_PATH | O_DIRECTORY);
  check(directory.get(), "write {}", shown);
  const std::string temporary = temporary_name(list.attempt_id, list.files.size());
  const Fd file = try_open(directory.get(), temporary, O_WRONLY | O_CREAT | O_EXCL, 0600);
  check(file.get(), "write {}", shown);
  fchmod(file.get(), 0600);  // whatever the umask
  if (try_write_all(file.get(), list_text(list, status_of(file.get()).st_ino)) &&
      fdatasync(file.get()) == 0 &&
      renameat(directory.get(), temporary.c_str(), directory.get(),
               std::string(base_name(list.stored_at)).c_str()) == 0) {
    return;
  }
  const int error_number = errno;
  unlinkat(directory.get(), temporary.c_str(), 0);
  fail_step("write " + shown, error_number);
}

std::optional<DeliveryList> load_delivery_list(const std::string& path) {
  const auto seen = try_status(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
  if (seen && !S_ISREG(seen->st_mode)) return std::nullopt;
  const Fd file = seen ? try_open_without_links(AT_FDCWD, path, O_RDONLY | O_NONBLOCK) : Fd();
  if (!file && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return std::nullopt;
  check(file.get(), "read {}", escaped(path));
  const FileStatus status = status_of(file.get());

  DeliveryList list{.destination = std::string(parent_of(path)), .stored_at = path};
  std::optional<std::size_t> count;
  const auto read_line = [&](std::string_view text) {
    const Json line = parse_stored_line(text);
    if (count) return read_listed_file(line, list);
    if (line.at("delivery").get<int>() != kListVersion)
      fail("{} is of a later version of sbx-exec; run that one's `reconcile`", escaped(path));
    list.attempt_id = line.at("attempt_id");
    count = line.at("files").get<std::size_t>();
    // A list that came with a checkout or an archive cannot have known its inode.
    return line.at("inode") == status.st_ino && from_hex(list.attempt_id).has_value();
  };
  try {
    if (read_lines(file.get(), kListBounds, read_line) && count == list.files.size() &&
        may_speak_for_its_directories(list, status.st_uid)) {
      return list;
    }
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): it is damaged
  }
  return std::nullopt;
}

}  // namespace sbx
