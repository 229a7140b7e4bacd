// Chooses the files that are copied to /in.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "policy/plan/job_root.hpp"
#include "policy/profile/profile.hpp"

namespace sbx {

class InputChooser {
 public:
  InputChooser(const InputRules& rules, const JobRoot& root) : rules_(rules), root_(root) {}

  void add_chosen(const Input& input);
  // --in PATH[:NAME]
  void add_named(const std::string& option);
  // Copies the file that an argument names, if the rules say so; otherwise it may leave a hint.
  void add_argument(const std::string& argument);
  // input.paths
  void add_matches();

  // Fills in `inputs` and `input_directories`.
  void finish(Plan& plan) const;
  [[nodiscard]] std::vector<std::string> hints() const;

 private:
  // One descent: through a directory given to --in, or through the caller's for input.paths.
  struct Walk {
    std::string top;
    bool by_glob = false;
    std::vector<std::string> ancestors;
  };

  const std::string& caller();
  void add_file(const std::string& name, const std::string& source, const FileStatus& status);
  void add_directory(const std::string& name);
  void descend(Walk& walk, const std::string& source, const std::string& name);
  void visit(Walk& walk, const std::string& path, const std::string& name);
  void note_unstaged(const std::string& path);
  void note_skipped(std::string hint);
  [[nodiscard]] bool is_shown_instead(const std::string& source, const FileStatus& status) const;
  [[nodiscard]] bool matches(const std::string& name) const;
  [[nodiscard]] bool may_lead_to_match(const std::string& name) const;

  const InputRules& rules_;
  const JobRoot& root_;
  std::string caller_;
  std::map<std::string, Input> files_;
  std::set<std::string> directories_;
  std::size_t visited_ = 0;
  std::vector<std::string> named_by_arguments_;
  std::vector<std::string> skipped_;
};

}  // namespace sbx
