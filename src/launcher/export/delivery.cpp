#include "launcher/export/delivery.hpp"

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/glob.hpp"
#include "base/hooks.hpp"
#include "base/text.hpp"
#include "launcher/export/destination.hpp"
#include "state/temporaries.hpp"

namespace sbx {
namespace {

constexpr mode_t kDeliveredFileMode = 0666;  // less the caller's umask
constexpr mode_t kDeliveredDirectoryMode = 0777;
// Files that are written together share one commit of the file system's journal.
constexpr std::size_t kFilesPerSync = 16;
constexpr std::uint64_t kWritebackStride = std::uint64_t{2} << 20U;

struct Placement {
  enum class Place {
    kNowhere,
    kStaged,     // under its temporary name
    kAdded,      // in place, where no file was
    kExchanged,  // in place, and the earlier file has the temporary name
    kReplaced,   // in place, on a file system that cannot exchange: the earlier file is gone
  };

  const Artifact* artifact;
  std::string shown;
  std::string directory;  // absolute
  std::string name;
  std::string temporary;
  Place place = Place::kNowhere;
};

Fd try_open_directory(const std::string& path) {
  return try_open_without_links(AT_FDCWD, path, O_PATH | O_DIRECTORY);
}

int rename_within(const Fd& directory, const std::string& from, const std::string& to,
                  unsigned flags) {
  return renameat2(directory.get(), from.c_str(), directory.get(), to.c_str(), flags);
}

// Unless it is committed, destroying it takes back all that it did.
class Shipment {
 public:
  Shipment(std::vector<Placement> placements, int spool)
      : placements_(std::move(placements)), spool_(spool) {}
  Shipment(const Shipment&) = delete;
  Shipment& operator=(const Shipment&) = delete;
  ~Shipment() {
    for (Placement& placement : placements_) tidy(placement);
    if (committed_) return;
    for (auto made = made_directories_.rbegin(); made != made_directories_.rend(); ++made) {
      const Fd parent = try_open_directory(std::string(parent_of(*made)));
      unlinkat(parent.get(), std::string(base_name(*made)).c_str(), AT_REMOVEDIR);
    }
  }

  void stage() {
    for (Placement& placement : placements_) {
      unsynced_.emplace_back(write_temporary(placement), &placement);
      hooks::reach("deliver.stage");
      if (unsynced_.size() == kFilesPerSync) sync();
    }
    sync();
  }

  void commit() {
    hooks::reach("deliver.rename");
    for (Placement& placement : placements_) {
      put_in_place(placement);
      hooks::reach("deliver.renamed");
    }
    committed_ = true;
  }

 private:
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
    if (Fd file = try_open(directory.get(), ".", O_TMPFILE | O_WRONLY, kDeliveredFileMode)) {
      fill(file, placement);
      if (linkat(AT_FDCWD, formatted("/proc/self/fd/{}", file.get()).c_str(), directory.get(),
                 placement.temporary.c_str(), AT_SYMLINK_FOLLOW) == 0) {
        placement.place = Placement::Place::kStaged;
        return file;
      }
    }
    Fd file = try_open(directory.get(), placement.temporary, O_WRONLY | O_CREAT | O_EXCL,
                       kDeliveredFileMode);
    check(file.get(), "write {}", placement.shown);
    placement.place = Placement::Place::kStaged;
    fill(file, placement);
    return file;
  }

  void sync() {
    hooks::reach("deliver.sync");
    for (const auto& [file, placement] : unsynced_) {
      check(fdatasync(file.get()), "write {}", placement->shown);
    }
    unsynced_.clear();
  }

  // An exchange keeps the earlier file, in case a later rename fails.
  static void put_in_place(Placement& placement) {
    const Fd directory(
        check(try_open_directory(placement.directory).release(), "deliver {}", placement.shown));
    if (rename_within(directory, placement.temporary, placement.name, RENAME_EXCHANGE) == 0) {
      placement.place = Placement::Place::kExchanged;
      return;
    }
    const bool is_new = errno == ENOENT;
    check(rename_within(directory, placement.temporary, placement.name, 0), "deliver {}",
          placement.shown);
    placement.place = is_new ? Placement::Place::kAdded : Placement::Place::kReplaced;
  }

  void tidy(const Placement& placement) const {
    const bool exchanged = placement.place == Placement::Place::kExchanged;
    if (committed_ && !exchanged) return;
    const Fd directory = try_open_directory(placement.directory);
    if (placement.place == Placement::Place::kAdded)
      unlinkat(directory.get(), placement.name.c_str(), 0);
    if (exchanged && !committed_) {
      rename_within(directory, placement.temporary, placement.name, 0);
    } else if (exchanged || placement.place == Placement::Place::kStaged) {
      unlinkat(directory.get(), placement.temporary.c_str(), 0);
    }
  }

  std::vector<Placement> placements_;
  int spool_;
  std::vector<std::string> made_directories_;
  std::vector<std::pair<Fd, const Placement*>> unsynced_;
  bool committed_ = false;
};

}  // namespace

void check_destination(const Plan& plan) {
  if (plan.export_rules.allow.empty()) return;
  const Destination destination = find_destination(plan);
  for (const std::string& required : plan.export_rules.require) {
    if (!is_glob(required)) check_target(plan, destination, required);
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
             const std::function<void(const std::vector<std::string>&)>& announce) {
  if (artifacts.empty()) return;
  const Destination destination = find_destination(plan);
  std::vector<Placement> placements;
  std::set<std::string> directories;
  for (const Artifact& artifact : artifacts) {
    check_target(plan, destination, artifact.path);
    const std::string target = absolute_path(destination, artifact.path);
    placements.push_back({.artifact = &artifact,
                          .shown = shown_path(plan, artifact.path),
                          .directory = std::string(parent_of(target)),
                          .name = std::string(base_name(target)),
                          .temporary = temporary_name(attempt_id, placements.size())});
    directories.insert(placements.back().directory);
  }
  announce({directories.begin(), directories.end()});
  try {
    Shipment shipment(std::move(placements), spool);
    shipment.stage();
    shipment.commit();
  } catch (const Failure& failure) {
    const int cause = failure.error_number();
    const std::string_view fix = cause == ENOSPC || cause == EDQUOT ? "make room there or " : "";
    throw failure.or_fix({formatted("{}choose another directory with --out", fix)});
  }
}

}  // namespace sbx
