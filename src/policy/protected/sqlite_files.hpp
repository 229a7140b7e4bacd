#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/paths.hpp"

namespace sbx {

// A SQLite database can have its latest rows in a file beside it, and is another without that.
// Returns the endings that such files add to `path`.
inline std::vector<std::string> sqlite_companions(const std::string& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  std::vector<std::string> endings;
  for (const char* ending : {"-wal", "-journal"}) {
    const auto status = try_status(AT_FDCWD, path + ending, AT_SYMLINK_NOFOLLOW);
    if (!status || !S_ISREG(status->st_mode) || status->st_size == 0) continue;
    if (try_read_regular(path, kMagic.size()) == kMagic) endings.emplace_back(ending);
  }
  return endings;
}

}  // namespace sbx
