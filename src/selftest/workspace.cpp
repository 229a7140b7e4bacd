#include "selftest/workspace.hpp"

#include <cstdlib>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx::selftest {
namespace {

// Follows no link. Jobs put nothing here but what the export gate delivered.
void remove_workspace_entry(int parent, const std::string& name) {
  if (unlinkat(parent, name.c_str(), 0) == 0 || errno != EISDIR) return;
  if (const Fd directory = try_open(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)) {
    fchmod(directory.get(), 0700);  // a bundle is stored read-only
    for (const DirectoryEntry& entry : list_directory(directory.get())) {
      remove_workspace_entry(directory.get(), entry.name);
    }
  }
  unlinkat(parent, name.c_str(), AT_REMOVEDIR);
}

void remove_workspace(const std::string& path) noexcept {
  try {
    remove_workspace_entry(AT_FDCWD, path);
  } catch (const std::exception& error) {
    try_write_all(STDERR_FILENO, formatted("sbx-exec: {} is left: {}\n", path, error.what()));
  }
}

void copy_own_binary(const std::string& destination) {
  const Fd binary = open_file(AT_FDCWD, "/proc/self/exe", O_RDONLY);
  const Fd copy = open_file(AT_FDCWD, destination, O_WRONLY | O_CREAT | O_EXCL, 0755);
  copy_range(binary.get(), 0, status_of(binary.get()).st_size, copy.get(), destination);
}

}  // namespace

Workspace::Workspace() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  path_ = try_real_path(parent).value_or(parent) + "/sbx-selftest-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    fail("cannot create a directory in {}: {}; set TMPDIR to one that you can write",
         escaped(parent), error_text(errno));
  }
  try {
    copy_own_binary(path_ + "/probe");
  } catch (const Failure&) {
    remove_workspace(path_);
    throw;
  }
}

Workspace::~Workspace() { remove_workspace(path_); }

std::string Workspace::new_directory() {
  // Named after the process too, because a check may rehearse another one.
  std::string directory = formatted("{}/{}-{}", path_, getpid(), ++directories_);
  check(mkdir(directory.c_str(), 0755), "create {}", escaped(directory));
  if (link((path_ + "/probe").c_str(), (directory + "/probe").c_str()) < 0) {
    copy_own_binary(directory + "/probe");
  }
  return directory;
}

}  // namespace sbx::selftest
