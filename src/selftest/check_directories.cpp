#include "selftest/check_directories.hpp"

#include <cstdlib>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/options.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace sbx::selftest {
namespace {

void copy_own_binary(const std::string& destination) {
  const Fd binary = open_file(AT_FDCWD, "/proc/self/exe", O_RDONLY);
  const Fd copy = open_file(AT_FDCWD, destination, O_WRONLY | O_CREAT | O_EXCL, 0755);
  copy_range(binary.get(), 0, status_of(binary.get()).st_size, copy.get(), destination);
}

}  // namespace

CheckDirectories::CheckDirectories() {
  const std::string chosen = caller_variable("TMPDIR");
  const std::string parent = chosen.empty() ? "/tmp" : chosen;
  path_ = try_real_path(parent).value_or(parent) + "/sbx-selftest-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    fail("cannot create a directory in {}: {}; set TMPDIR to one that you can write",
         escaped(parent), error_text(errno));
  }
}

CheckDirectories::~CheckDirectories() {
  const Fd parent = try_open(AT_FDCWD, std::string(parent_of(path_)), O_PATH | O_DIRECTORY);
  if (!remove_tree(parent.get(), std::string(base_name(path_)))) tell(escaped(path_) + " is left");
}

std::string CheckDirectories::new_directory() {
  if (!path_exists(path_ + "/probe")) copy_own_binary(path_ + "/probe");
  // Named after the process too, because a check may rehearse another one.
  std::string directory = formatted("{}/{}-{}", path_, getpid(), ++made_);
  check(mkdir(directory.c_str(), 0755), "create {}", escaped(directory));
  if (link((path_ + "/probe").c_str(), (directory + "/probe").c_str()) < 0) {
    copy_own_binary(directory + "/probe");
  }
  return directory;
}

}  // namespace sbx::selftest
