#include "state/delivery/renames.hpp"

#include <algorithm>
#include <cstdio>
#include <vector>

#include "base/failure.hpp"
#include "base/hooks.hpp"
#include "base/paths.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "state/temporaries.hpp"

namespace sbx {
namespace {

enum class Standing {
  kStaged,   // under its temporary name, and the target is as it was
  kBlocked,  // not in place, and it or the target has changed
  kPlaced,   // in place, and it can be taken back
  kFinal,    // in place, and the earlier file is gone
  kEdited,   // was in place, and has changed
  kUnclear,  // no trace of it is left
  kLost,     // with its directory
};

// The two names of one listed file.
class FileSite {
 public:
  FileSite(const DeliveryList& list, std::size_t number)
      : list_(list),
        file_(list.files.at(number)),
        name_(base_name(file_.path)),
        temporary_(temporary_name(list.attempt_id, number)),
        directory_(
            try_open_without_links(AT_FDCWD, list.directory_of(file_), O_PATH | O_DIRECTORY)) {
    if (!directory_ && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) require(false);
  }

  [[nodiscard]] Standing standing() const {
    using enum Standing;
    if (!directory_) return kLost;
    const auto target = look_at(name_);
    const auto temporary = look_at(temporary_);
    const bool is_earlier = target && mark_of(*target) == file_.earlier;
    if (temporary && temporary->st_ino == file_.fresh.inode) {
      const bool untouched =
          target ? is_earlier && to_nanoseconds(target->st_ctim) == file_.earlier_changed
                 : !file_.earlier;
      return untouched && is_fresh(temporary_, *temporary) ? kStaged : kBlocked;
    }
    if (target && is_fresh(name_, *target)) return file_.earlier && !temporary ? kFinal : kPlaced;
    if (temporary) return kEdited;
    return is_earlier ? kBlocked : kUnclear;
  }

  void place() const {
    if (!directory_) errno = ENOENT;
    require(directory_ && move(temporary_, name_));
  }

  void take_back() const { require(move(name_, temporary_)); }

  void drop_temporary() const { unlinkat(directory_.get(), temporary_.c_str(), 0); }

  // Unless the temporary may go, gives it a visible name, and returns its path.
  [[nodiscard]] std::optional<std::string> keep(bool earlier_may_go) const {
    const auto temporary = directory_ ? look_at(temporary_) : std::nullopt;
    if (!temporary) return std::nullopt;
    const FileMark mark = mark_of(*temporary);
    if (mark == file_.fresh || (earlier_may_go && mark == file_.earlier)) return std::nullopt;
    std::string kept = formatted("{}.kept-{}", name_, list_.attempt_id);
    if (!rename_to_free_name(directory_.get(), temporary_, kept)) {
      kept = kept_name(temporary_);
      require(rename_to_free_name(directory_.get(), temporary_, kept));
    }
    return child_path(list_.directory_of(file_), kept);
  }

  void remove_temporary() const {
    if (directory_)
      require(unlinkat(directory_.get(), temporary_.c_str(), 0) == 0 || errno == ENOENT);
  }

 private:
  void require(bool success) const {
    const int error_number = errno;
    if (!success)
      fail_step("deliver " + escaped(child_path(list_.destination, file_.path)), error_number);
  }

  [[nodiscard]] std::optional<FileStatus> look_at(const std::string& name) const {
    auto status = try_status(directory_.get(), name, AT_SYMLINK_NOFOLLOW);
    require(status || errno == ENOENT);
    return status;
  }

  // By content too, since an editor can set the mtime back.
  [[nodiscard]] bool is_fresh(const std::string& name, const FileStatus& status) const {
    if (mark_of(status) != file_.fresh) return false;
    const Fd file = try_open(directory_.get(), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (file_.sha256.empty() || (!file && errno == EACCES)) return true;
    require(static_cast<bool>(file));
    Sha256 digest;
    std::string buffer(std::size_t{64} << 10U, '\0');
    while (const std::size_t count = read_up_to(file.get(), buffer))
      digest.add({buffer.data(), count});
    return digest.finish() == file_.sha256;
  }

  [[nodiscard]] bool move(const std::string& from, const std::string& to) const {
    const int directory = directory_.get();
    if (!file_.earlier) return rename_to_free_name(directory, from, to);
    if (renameat2(directory, from.c_str(), directory, to.c_str(), RENAME_EXCHANGE) == 0)
      return true;
    // The earlier file has just gone, or the file system cannot exchange.
    return (errno == ENOENT || errno == EINVAL) && to == name_ &&
           renameat(directory, from.c_str(), directory, to.c_str()) == 0;
  }

  const DeliveryList& list_;
  const ListedFile& file_;
  std::string name_;
  std::string temporary_;
  Fd directory_;
};

class Standings {
 public:
  explicit Standings(const DeliveryList& list) : list_(list) {
    for (std::size_t number = 0; number < list.files.size(); ++number)
      each_.push_back(FileSite(list, number).standing());
  }

  [[nodiscard]] Standing of(std::size_t number) const { return each_.at(number); }

  template <typename... Kinds>
  [[nodiscard]] bool any(Kinds... kinds) const {
    return std::ranges::any_of(each_, [&](Standing it) { return ((it == kinds) || ...); });
  }

  void turn_all(Standing from, void (FileSite::*move)() const, Standing to) {
    for (std::size_t number = 0; number < each_.size(); ++number) {
      if (each_[number] != from) continue;
      (FileSite(list_, number).*move)();
      each_[number] = to;
      hooks::reach("settle.renamed");
    }
  }

 private:
  const DeliveryList& list_;
  std::vector<Standing> each_;
};

// False if it cannot be, and can still be undone.
bool try_complete(Standings& standings) try {
  standings.turn_all(Standing::kStaged, &FileSite::place, Standing::kPlaced);
  return true;
} catch (const Failure&) {
  if (standings.any(Standing::kFinal)) throw;
  return false;
}

void remove_list(const DeliveryList& list) {
  if (list.stored_at.empty()) return;
  const Fd directory = try_open_without_links(AT_FDCWD, list.destination, O_PATH | O_DIRECTORY);
  unlinkat(directory.get(), std::string(base_name(list.stored_at)).c_str(), 0);
}

}  // namespace

void put_in_place(const DeliveryList& list, std::size_t number) { FileSite(list, number).place(); }

void sync_directories(const std::set<std::string>& directories) {
  for (const std::string& path : directories) {
    const Fd directory = try_open_without_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    // One that is gone, that we may only write to, or whose file system has no such thing.
    if (directory ? fsync(directory.get()) == 0 || errno == EINVAL
                  : errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES) {
      continue;
    }
    check(-1, "sync {}", escaped(path));
  }
}

void drop_earlier_files(const DeliveryList& list) {
  for (std::size_t number = 0; number < list.files.size(); ++number) {
    if (list.files[number].earlier) FileSite(list, number).drop_temporary();
  }
  remove_list(list);
}

Delivered settle(const DeliveryList& list, Lean lean, const SettleListener& listener) {
  using enum Standing;
  Standings standings(list);
  const bool hindered = standings.any(kBlocked, kLost);
  bool completed = standings.any(kFinal) ||
                   (lean == Lean::kComplete && !hindered && standings.any(kPlaced, kEdited));
  completed = completed && try_complete(standings);
  if (!completed) {
    // Looks again, since a file system that cannot exchange may just have dropped an earlier file.
    Standings again(list);
    if (again.any(kFinal))
      fail("a delivery to {} can be neither completed nor undone", escaped(list.destination));
    again.turn_all(kPlaced, &FileSite::take_back, kStaged);
  }
  sync_directories(list.directories());

  Delivered delivered;
  if (!standings.any(kUnclear, kLost, completed ? kBlocked : kEdited)) delivered = completed;
  if (delivered) listener.on_verdict(list.attempt_id, *delivered);
  if (lean == Lean::kComplete) {
    listener.say(formatted("a delivery to {} had been cut off, and is now {}{}",
                           escaped(list.destination), completed ? "complete" : "undone",
                           standings.any(kBlocked, kEdited, kUnclear, kLost)
                               ? "; what had changed since is left as it is"
                               : ""));
  }
  for (std::size_t number = 0; number < list.files.size(); ++number) {
    const bool superseded = completed && !hindered && standings.of(number) == kPlaced;
    if (const auto kept = FileSite(list, number).keep(superseded))
      listener.say(formatted("an earlier file is kept as {}", escaped(*kept)));
  }
  for (std::size_t number = 0; number < list.files.size(); ++number) {
    FileSite(list, number).remove_temporary();
    hooks::reach("settle.removed");
  }
  remove_list(list);
  return delivered;
}

}  // namespace sbx
