#include "state/temporaries.hpp"

#include <cstdio>
#include <functional>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "protocol/export/paths.hpp"

namespace sbx {
namespace {

bool is_temporary_of(const std::string& name, const std::string& attempt_id) {
  const auto number = leading_number(std::string_view(name).substr(name.rfind('-') + 1));
  return number && name == temporary_name(attempt_id, *number);
}

bool for_each_temporary(const std::string& directory, const std::string& attempt_id,
                        const std::function<bool(int, const std::string&)>& deal_with) {
  const Fd opened = try_open_without_links(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY);
  // In these cases the directory that held them is gone, or was never made.
  if (!opened) return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
  bool none_remains = true;
  try {
    for (const DirectoryEntry& entry : list_directory(opened.get())) {
      if (!is_temporary_of(entry.name, attempt_id)) continue;
      if (!deal_with(opened.get(), entry.name) && errno != ENOENT) none_remains = false;
    }
  } catch (const Failure&) {
    return false;
  }
  return none_remains;
}

}  // namespace

std::string temporary_name(const std::string& attempt_id, std::size_t number) {
  return formatted("{}{}-{}", kTemporaryPrefix, attempt_id, number);
}

bool remove_temporaries(const std::string& directory, const std::string& attempt_id) {
  return for_each_temporary(directory, attempt_id, [](int opened, const std::string& name) {
    return unlinkat(opened, name.c_str(), 0) == 0;
  });
}

bool keep_temporaries(const std::string& directory, const std::string& attempt_id,
                      std::vector<std::string>& kept) {
  return for_each_temporary(directory, attempt_id, [&](int opened, const std::string& name) {
    if (!rename_to_free_name(opened, name, kept_name(name))) return false;
    kept.push_back(child_path(directory, kept_name(name)));
    return true;
  });
}

bool temporaries_straddle(const std::vector<std::string>& directories,
                          const std::string& attempt_id, Nanoseconds moment) {
  bool before = false;
  bool after = false;
  for (const std::string& directory : directories) {
    for_each_temporary(directory, attempt_id, [&](int opened, const std::string& name) {
      if (const auto status = try_status(opened, name, AT_SYMLINK_NOFOLLOW))
        (to_nanoseconds(status->st_mtim) < moment ? before : after) = true;
      return true;
    });
  }
  return before && after;
}

std::string kept_name(const std::string& temporary) {
  return "kept-" + temporary.substr(kTemporaryPrefix.size());
}

bool rename_to_free_name(int directory, const std::string& from, const std::string& to) {
  if (renameat2(directory, from.c_str(), directory, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // The kernel says EEXIST before it asks a file system that lacks the flag, such as NFS.
  return errno == EINVAL && renameat(directory, from.c_str(), directory, to.c_str()) == 0;
}

}  // namespace sbx
