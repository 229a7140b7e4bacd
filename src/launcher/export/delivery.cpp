#include "launcher/export/delivery.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/glob.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "launcher/export/destination.hpp"
#include "protocol/export/paths.hpp"
#include "state/delivery/cut_off.hpp"
#include "state/delivery/permissions.hpp"
#include "state/temporaries.hpp"

namespace sbx {
namespace {

constexpr mode_t kDeliveredDirectoryMode = 0777;
// Files that are written together share one commit of the file system's journal.
constexpr std::size_t kFilesPerSync = 16;
constexpr std::uint64_t kWritebackStride = std::uint64_t{2} << 20U;

struct Placement {
  const Artifact* artifact;
  std::string shown;
  std::string directory;  // absolute
  std::string name;
  std::string temporary;
  std::optional<Permissions> permissions;  // once it is staged
};

Fd try_open_directory(const std::string& path) {
  return try_open_without_links(AT_FDCWD, path, O_PATH | O_DIRECTORY);
}

// Unless it is committed, destroying it takes back all that it did.
class Shipment {
 public:
  Shipment(DeliveryList list, std::vector<Placement> placements, int spool)
      : list_(std::move(list)), placements_(std::move(placements)), spool_(spool) {}
  Shipment(const Shipment&) = delete;
  Shipment& operator=(const Shipment&) = delete;
  ~Shipment() {
    if (phase_ == Phase::kCommitted) return;
    for (const Placement& placement : placements_) {
      if (phase_ == Phase::kStaging && placement.permissions)
        unlinkat(try_open_directory(placement.directory).get(), placement.temporary.c_str(), 0);
    }
    for (auto made = made_directories_.rbegin(); made != made_directories_.rend(); ++made) {
      const Fd parent = try_open_directory(std::string(parent_of(*made)));
      unlinkat(parent.get(), std::string(base_name(*made)).c_str(), AT_REMOVEDIR);
    }
  }

  // The slow part, so it needs no turn.
  void stage() {
    for (Placement& placement : placements_) {
      unsynced_.emplace_back(write_temporary(placement), &placement);
      hooks::reach("deliver.stage");
      if (unsynced_.size() == kFilesPerSync) sync();
    }
    sync();
  }

  void commit(const DeliveryEscort& escort, const std::function<void()>& check_targets) {
    hooks::reach("deliver.rename");
    if (!list_.stored_at.empty()) escort.on_list(list_.stored_at);
    const Turn turn = take_settled_turn(list_.directories(), escort.pause, escort.listener);
    check_targets();  // the run before this one may have replaced an input of it
    for (std::size_t number = 0; number < placements_.size(); ++number)
      look_again(placements_[number], list_.files[number]);
    if (!list_.stored_at.empty()) store_delivery_list(list_);

    phase_ = Phase::kRenaming;  // from here on a temporary may be an earlier file
    try {
      rename_all(escort);
    } catch (const Failure& failure) {
      if (!undo_or_complete(failure, escort)) throw;
      phase_ = Phase::kCommitted;
      return;
    }
    phase_ = Phase::kCommitted;
    escort.listener.on_verdict(list_.attempt_id, true);
    try {
      drop_earlier_files(list_);
    } catch (const Failure& failure) {  // it is delivered, and the next delivery here tidies up
      escort.listener.say(failure.what());
    }
  }

 private:
  enum class Phase { kStaging, kRenaming, kCommitted };

  Fd open_or_make_directory(const std::string& path) {
    if (Fd directory = try_open_directory(path)) return directory;
    check(errno == ENOENT ? 0 : -1, "open {}", escaped(path));
    const Fd parent = open_or_make_directory(std::string(parent_of(path)));
    if (mkdirat(parent.get(), std::string(base_name(path)).c_str(), kDeliveredDirectoryMode) == 0) {
      made_directories_.push_back(path);
    } else {
      check(errno == EEXIST ? 0 : -1, "create {}", escaped(path));  // another run may have made it
    }
    return Fd(check(try_open_directory(path).release(), "open {}", escaped(path)));
  }

  // The disk starts on each part while the next is copied.
  void fill(const Fd& file, const Placement& placement) const {
    const Artifact& artifact = *placement.artifact;
    for (std::uint64_t done = 0; done < artifact.length; done += kWritebackStride) {
      const std::uint64_t length = std::min(kWritebackStride, artifact.length - done);
      copy_range(spool_, artifact.spool_offset + done, length, file.get(), placement.shown);
      sync_file_range(file.get(), static_cast<off_t>(done), static_cast<off_t>(length),
                      SYNC_FILE_RANGE_WRITE);
    }
  }

  // Where the file system allows it, the file gets a name only once it is whole.
  Fd write_temporary(Placement& placement) {
    const Fd directory = open_or_make_directory(placement.directory);
    const Permissions permissions(directory.get(), placement.name, placement.artifact->executable);
    if (Fd file = try_open(directory.get(), ".", O_TMPFILE | O_WRONLY, permissions.at_creation())) {
      permissions.apply(file.get());
      fill(file, placement);
      if (linkat(AT_FDCWD, formatted("/proc/self/fd/{}", file.get()).c_str(), directory.get(),
                 placement.temporary.c_str(), AT_SYMLINK_FOLLOW) == 0) {
        placement.permissions = permissions;
        return file;
      }
    }
    Fd file = try_open(directory.get(), placement.temporary, O_WRONLY | O_CREAT | O_EXCL,
                       permissions.at_creation());
    check(file.get(), "write {}", placement.shown);
    placement.permissions = permissions;
    permissions.apply(file.get());
    fill(file, placement);
    return file;
  }

  void sync() {
    hooks::reach("deliver.sync");
    for (const auto& [file, placement] : unsynced_) {
      check(fdatasync(file.get()), "write {}", placement->shown);
      list_.files.at(placement - placements_.data()).fresh = mark_of(status_of(file.get()));
    }
    unsynced_.clear();
  }

  // Until the turn came, the target could still change.
  static void look_again(const Placement& placement, ListedFile& listed) {
    const Fd directory(
        check(try_open_directory(placement.directory).release(), "deliver {}", placement.shown));
    if (const auto target = try_status(directory.get(), placement.name, AT_SYMLINK_NOFOLLOW)) {
      if (!S_ISREG(target->st_mode) && !S_ISLNK(target->st_mode))
        fail("cannot deliver {}: something that is no file is in the way", placement.shown);
      listed.earlier = mark_of(*target);
      listed.earlier_changed = to_nanoseconds(target->st_ctim);
    }
    const Permissions permissions(directory.get(), placement.name, placement.artifact->executable);
    if (permissions != placement.permissions) {
      constexpr int kCarefully = O_NOFOLLOW | O_NONBLOCK;
      Fd file = try_open(directory.get(), placement.temporary, O_RDONLY | kCarefully);
      if (!file) file = try_open(directory.get(), placement.temporary, O_WRONLY | kCarefully);
      check(file.get(), "deliver {}", placement.shown);
      if (status_of(file.get()).st_ino != listed.fresh.inode)
        fail("cannot deliver {}: its temporary file was replaced", placement.shown);
      permissions.apply(file.get());
      listed.fresh = mark_of(status_of(file.get()));
    }
  }

  void rename_all(const DeliveryEscort& escort) const {
    std::set<std::string> directories = list_.directories();
    for (const std::string& made : made_directories_) directories.emplace(parent_of(made));
    // After a power cut, a rename is no use without the list and the other temporaries.
    if (!list_.stored_at.empty()) sync_directories(directories);
    escort.on_renames();
    for (std::size_t number = 0; number < placements_.size(); ++number) {
      put_in_place(list_, number);
      hooks::reach("deliver.renamed");
    }
    sync_directories(directories);
    hooks::reach("deliver.synced");
  }

  // Returns whether it was completed, which is the only way left where files cannot be exchanged.
  [[nodiscard]] bool undo_or_complete(const Failure& failure, const DeliveryEscort& escort) const {
    try {
      return settle(list_, Lean::kUndo, escort.listener).value_or(false);
    } catch (const Failure& second) {
      throw Failure(failure.code(),
                    formatted("{}, and it is half done: {}", failure.cause(), second.cause()),
                    {"mend that, and run `sbx-exec reconcile`"});
    }
  }

  DeliveryList list_;
  std::vector<Placement> placements_;
  int spool_;
  std::vector<std::string> made_directories_;
  std::vector<std::pair<Fd, const Placement*>> unsynced_;
  Phase phase_ = Phase::kStaging;
};

}  // namespace

void check_destination(const Plan& plan) {
  if (plan.export_rules.allow.empty()) return;
  const Destination destination = find_unprotected_destination(plan);
  for (const std::string& required : plan.export_rules.require) {
    if (!is_glob(required)) check_target(plan, destination, required);
  }
  // What is merely in the way of the others matters only if the job writes them.
  const PathList required(plan.export_rules.require);
  for (const std::string& allowed : plan.export_rules.allow) try {
      if (!is_glob(allowed) && !required.spells_out(allowed))
        check_target(plan, destination, allowed);
    } catch (const Failure& failure) {
      if (failure.code() == ErrorCode::kWouldOverwrite) throw;
    }
}

std::vector<std::string> likely_directories(const Plan& plan) {
  if (plan.export_rules.allow.empty()) return {};
  const Destination destination = find_destination(plan);
  std::set<std::string> directories;
  for (const std::string& allowed : plan.export_rules.allow) {
    if (!is_glob(parent_of(allowed)))
      directories.emplace(parent_of(absolute_path(destination, allowed)));
  }
  return {directories.begin(), directories.end()};
}

void deliver(const Plan& plan, const std::vector<Artifact>& artifacts, int spool,
             const std::string& attempt_id,
             const std::function<void(const std::vector<std::string>&)>& announce,
             const DeliveryEscort& escort) {
  if (artifacts.empty()) return;
  const Destination destination = find_destination(plan);
  std::string top = absolute_path(destination, "");
  if (top.size() > 1 && top.ends_with('/')) top.pop_back();
  DeliveryList list{.attempt_id = attempt_id, .destination = top};
  if (artifacts.size() > 1) list.stored_at = delivery_list_path(top);  // one rename is atomic
  const auto check_targets = [&] {
    for (const Artifact& artifact : artifacts) check_target(plan, destination, artifact.path);
  };
  check_targets();
  std::vector<Placement> placements;
  for (const Artifact& artifact : artifacts) {
    const std::string target = absolute_path(destination, artifact.path);
    placements.push_back({.artifact = &artifact,
                          .shown = shown_path(plan, artifact.path),
                          .directory = std::string(parent_of(target)),
                          .name = std::string(base_name(target)),
                          .temporary = temporary_name(attempt_id, placements.size())});
    list.files.push_back({.path = artifact.path, .sha256 = artifact.sha256});
  }
  const std::set<std::string> directories = list.directories();
  announce({directories.begin(), directories.end()});
  try {
    Shipment shipment(std::move(list), std::move(placements), spool);
    shipment.stage();
    shipment.commit(escort, check_targets);
  } catch (const Failure& failure) {
    const int cause = failure.error_number();
    const std::string_view fix = cause == ENOSPC || cause == EDQUOT ? "make room there or " : "";
    throw failure.or_fix({formatted("{}choose another directory with --out", fix)});
  }
}

}  // namespace sbx
