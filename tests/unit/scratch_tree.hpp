// A temporary directory that a test fills and inspects.
#pragma once

#include <ftw.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

class ScratchTree {
 public:
  ScratchTree() {
    sbx::check(mkdtemp(root_.data()) == nullptr ? -1 : 0, "make a temporary directory");
    directory_ = sbx::open_file(AT_FDCWD, root_, O_RDONLY | O_DIRECTORY);
  }
  ScratchTree(const ScratchTree&) = delete;
  ScratchTree& operator=(const ScratchTree&) = delete;
  ~ScratchTree() {
    const auto remove_entry = [](const char* path, const sbx::FileStatus*, int, FTW*) {
      return std::remove(path);
    };
    nftw(root_.c_str(), remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  }

  [[nodiscard]] int fd() const { return directory_.get(); }
  [[nodiscard]] std::string path(const std::string& name) const { return root_ + "/" + name; }

  void mkdir(const std::string& name) const { sbx::make_directories(fd(), name, 0755); }
  void write(const std::string& name, std::string_view content = "") const {
    if (!sbx::parent_of(name).empty()) mkdir(std::string(sbx::parent_of(name)));
    sbx::write_all(sbx::open_file(fd(), name, O_WRONLY | O_CREAT | O_TRUNC, 0644).get(), content,
                   name);
  }
  void link(const std::string& name, const std::string& target) const {
    sbx::check(symlinkat(target.c_str(), fd(), name.c_str()), "link {}", name);
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    return sbx::try_read_file(fd(), name, SIZE_MAX).value_or("<absent>");
  }
  // The names in a directory, sorted, between spaces.
  [[nodiscard]] std::string list(const std::string& name = ".") const {
    std::vector<std::string> names;
    for (const auto& entry : sbx::list_directory(sbx::open_file(fd(), name, O_RDONLY).get())) {
      names.push_back(entry.name);
    }
    return sbx::join(names, " ");
  }

 private:
  std::string root_ = "/tmp/sbx-unit-XXXXXX";
  sbx::Fd directory_;
};
