// The inputs by their names in the sandbox. It never has two at one name, or one below a link.
#pragma once

#include <map>
#include <optional>

#include "base/files.hpp"
#include "protocol/plan.hpp"

namespace sbx {

class InputTree {
 public:
  // Each makes the directories above it that are missing, and fails if another input has the name.
  void add_file(const std::string& name, const std::string& source, const FileStatus& status);
  void add_file(const Input& input);
  void add_directory(const std::string& name, const FileStatus& status);
  // `leads_to` is the name that it ends at, through no link.
  void add_link(const InputLink& link, const std::string& leads_to);

  [[nodiscard]] bool has_directory(const std::string& name) const {
    return directories_.contains(name);
  }
  [[nodiscard]] bool has(const std::string& name) const;
  // Whether it is a link, or lies below one.
  [[nodiscard]] bool is_behind_link(const std::string& name) const { return resolve(name) != name; }
  // The name of what the job would find there.
  [[nodiscard]] std::string resolve(const std::string& name) const;
  [[nodiscard]] const Input* file_at(const std::string& name) const;

  // Whether the host's `path` can be mounted at `name` without hiding any other file.
  [[nodiscard]] bool admits_mount(const std::string& name, const std::string& path) const;

  // Fills in the plan's inputs, as its export rules and shared paths have them used.
  void write_to(Plan& plan) const;

 private:
  struct Link {
    InputLink link;
    std::string leads_to;
  };

  void add_parents_of(const std::string& name);

  std::map<std::string, Input> files_;
  std::map<std::string, InputDirectory> directories_;
  std::map<std::string, Link, std::less<>> links_;
};

[[noreturn]] void refuse_name_clash(const std::string& name);

}  // namespace sbx
