#include "state/temporaries.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "protocol/export/paths.hpp"

namespace sbx {
namespace {

bool is_temporary_of(const std::string& name, const std::string& attempt_id) {
  const auto number = leading_number(std::string_view(name).substr(name.rfind('-') + 1));
  return number && name == temporary_name(attempt_id, *number);
}

}  // namespace

std::string temporary_name(const std::string& attempt_id, std::size_t number) {
  return formatted("{}{}-{}", kTemporaryPrefix, attempt_id, number);
}

bool remove_temporaries(const std::string& directory, const std::string& attempt_id) {
  const Fd opened = try_open_without_links(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY);
  // In these cases the directory that held them is gone, or was never made.
  if (!opened) return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
  bool none_remains = true;
  try {
    for (const DirectoryEntry& entry : list_directory(opened.get())) {
      if (!is_temporary_of(entry.name, attempt_id)) continue;
      if (unlinkat(opened.get(), entry.name.c_str(), 0) < 0 && errno != ENOENT)
        none_remains = false;
    }
  } catch (const Failure&) {
    return false;
  }
  return none_remains;
}

}  // namespace sbx
