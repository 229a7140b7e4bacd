#include "policy/plan/inputs.hpp"

#include <dirent.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/glob.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace sbx {
namespace {

// Links between directories can make a small tree look endless.
constexpr std::size_t kMostVisits = 500'000;
constexpr std::size_t kMostHints = 3;

struct NamedInput {
  std::string path;
  std::string name;
};

NamedInput parse_input_option(const std::string& option) {
  const std::size_t colon = option.rfind(':');
  if (colon == std::string::npos || path_exists(option)) {
    return {option, std::string(base_name(absolute_path(option)))};
  }
  const auto name = plain_relative_path(option.substr(colon + 1));
  if (!name || colon + 1 == option.size()) {
    fail(ErrorCode::kUsage,
         "--in {}: the name after the colon must be a path below /in, without '..'",
         escaped(option));
  }
  return {option.substr(0, colon), *name};
}

[[noreturn]] void refuse_missing_input(const std::string& path, int error) {
  const std::string parent(parent_of(path));
  const Fd directory = try_open(AT_FDCWD, parent.empty() ? "." : parent, O_RDONLY | O_DIRECTORY);
  TextList names;
  if (directory && error == ENOENT && !path_exists(path)) {
    for (const DirectoryEntry& entry : list_directory(directory.get())) names.push_back(entry.name);
  }
  const auto meant = nearest(base_name(path), names);
  throw Failure(ErrorCode::kInputMissing,
                formatted("cannot read the input {}: {}", escaped(path), error_text(error)),
                {meant ? "did you mean " + shell_word(child_path(parent, *meant)) + "?" : ""});
}

// The option that makes `path` /in/NAME.
std::string option_that_stages(const std::string& path, const std::string& name) {
  return "--in " + shell_word(base_name(path) == name ? path : path + ":" + name);
}

[[noreturn]] void refuse_name_clash(const std::string& name) {
  fail(ErrorCode::kInputInvalid,
       "two different inputs would be /in/{}; rename one with --in PATH:NAME", escaped(name));
}

}  // namespace

const std::string& InputChooser::caller() {
  if (caller_.empty()) caller_ = caller_directory();
  return caller_;
}

void InputChooser::add_file(const std::string& name, const std::string& source,
                            const FileStatus& status) {
  const Input input{.name = name,
                    .source = source,
                    .size = static_cast<std::uint64_t>(status.st_size),
                    .executable = (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0,
                    .device = status.st_dev,
                    .inode = status.st_ino};
  const Input& chosen = files_.try_emplace(name, input).first->second;
  if (chosen.device != input.device || chosen.inode != input.inode || directories_.contains(name)) {
    refuse_name_clash(name);
  }
  add_directory(std::string(parent_of(name)));
}

void InputChooser::add_chosen(const Input& input) {
  files_.try_emplace(input.name, input);
  add_directory(std::string(parent_of(input.name)));
}

void InputChooser::add_directory(const std::string& name) {
  if (name.empty() || !directories_.insert(name).second) return;
  if (files_.contains(name)) refuse_name_clash(name);
  add_directory(std::string(parent_of(name)));
}

void InputChooser::add_named(const std::string& option) {
  const auto [path, name] = parse_input_option(option);
  const auto status = try_status(AT_FDCWD, path);
  if (!status) refuse_missing_input(path, errno);
  if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode)) {
    fail(ErrorCode::kInputInvalid,
         "the input {} is not a regular file or a directory; save it to a file first, or pipe it "
         "to the job's standard input",
         escaped(path));
  }
  const auto source = try_real_path(path);
  if (!source) refuse_missing_input(path, errno);
  if (S_ISDIR(status->st_mode)) {
    Walk walk{.top = *source};
    descend(walk, *source, name);
  } else if (name.empty()) {
    fail(ErrorCode::kUsage, "--in {}: a file needs a name after the colon", escaped(option));
  } else {
    add_file(name, *source, *status);
  }
}

void InputChooser::add_argument(const std::string& argument) {
  const auto name = plain_relative_path(argument);
  if (name && files_.contains(*name)) return;  // --in has given that name a meaning
  const auto status = try_status(AT_FDCWD, argument);
  if (!status) {
    const std::size_t equals = argument.find('=');
    if (equals != std::string::npos) note_unstaged(argument.substr(equals + 1));
    return;
  }
  if (!rules_.from_args || !name || !S_ISREG(status->st_mode)) {
    note_unstaged(argument);
    return;
  }
  const auto source = try_real_path(argument);
  if (!source) refuse_missing_input(argument, errno);
  if (is_shown_instead(*source, *status)) return note_unstaged(argument);
  if (!is_within(*source, caller())) {
    fail(ErrorCode::kInputInvalid,
         "{} leads through a link to {}, outside the working directory; to copy it all the same, "
         "add {}",
         escaped(argument), escaped(*source), option_that_stages(argument, *name));
  }
  add_file(*name, *source, *status);
}

// Too large to copy, and shared with --ro, as the refusal of such an input advises.
bool InputChooser::is_shown_instead(const std::string& source, const FileStatus& status) const {
  return static_cast<std::uint64_t>(status.st_size) > rules_.max_size && root_.shows(source);
}

void InputChooser::add_matches() {
  if (rules_.paths.empty()) return;
  Walk walk{.top = caller(), .by_glob = true};
  descend(walk, walk.top, "");
}

bool InputChooser::matches(const std::string& name) const {
  return std::ranges::any_of(rules_.paths, [&](const std::string& pattern) {
    return glob_matches(pattern, name, LetterCase::kIgnored);
  });
}

bool InputChooser::may_lead_to_match(const std::string& name) const {
  return std::ranges::any_of(rules_.paths, [&](const std::string& pattern) {
    return glob_leads_through(pattern, name, LetterCase::kIgnored);
  });
}

void InputChooser::descend(Walk& walk, const std::string& source, const std::string& name) {
  if (std::ranges::count(walk.ancestors, source) > 0) return;
  std::vector<DirectoryEntry> entries;
  if (const Fd directory = try_open(AT_FDCWD, source, O_RDONLY | O_DIRECTORY)) {
    entries = list_directory(directory.get());
  } else if (const int error = errno; walk.by_glob) {
    note_skipped(
        formatted("{} was not searched for inputs: {}", escaped(source), error_text(error)));
  } else {
    refuse_missing_input(source, error);
  }
  if (!walk.by_glob) add_directory(name);
  walk.ancestors.push_back(source);
  for (const DirectoryEntry& entry : entries) {
    const std::string child = child_path(name, entry.name);
    if (!walk.by_glob || matches(child) || (entry.type != DT_REG && may_lead_to_match(child))) {
      visit(walk, child_path(source, entry.name), child);
    }
  }
  walk.ancestors.pop_back();
}

void InputChooser::visit(Walk& walk, const std::string& path, const std::string& name) {
  if (++visited_ > kMostVisits) {
    fail(ErrorCode::kInputTooLarge,
         "the inputs are more than {} files; share a large tree with --ro instead", kMostVisits);
  }
  if (walk.by_glob && files_.contains(name)) return;  // what was named outranks what a glob finds
  std::string source = path;
  auto status = try_status(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
  if (!status && errno != ENOENT) refuse_missing_input(path, errno);
  if (status && S_ISLNK(status->st_mode)) {
    source = try_real_path(path).value_or("");
    if (source.empty()) return note_skipped(escaped(name) + " was skipped: it is a broken link");
    if (!is_within(source, walk.top) && !is_within(source, caller())) {
      return note_skipped(
          formatted("{} was skipped: it is a link to {}, outside the inputs; add {}", escaped(name),
                    escaped(source), option_that_stages(path, name)));
    }
    status = try_status(AT_FDCWD, source, AT_SYMLINK_NOFOLLOW);
  }
  if (!status || (root_.is_state(source) && !root_.is_state(walk.top))) return;
  if (S_ISDIR(status->st_mode)) {
    if (!walk.by_glob || may_lead_to_match(name)) descend(walk, source, name);
  } else if (!S_ISREG(status->st_mode)) {
    note_skipped(escaped(name) + " was skipped: it is not a regular file");
  } else if (!walk.by_glob || (matches(name) && !is_shown_instead(source, *status))) {
    add_file(name, source, *status);
  }
}

void InputChooser::note_unstaged(const std::string& path) {
  if (!path.empty()) named_by_arguments_.push_back(path);
}

void InputChooser::note_skipped(std::string hint) {
  if (skipped_.size() < kMostHints) skipped_.push_back(std::move(hint));
}

std::vector<std::string> InputChooser::hints() const {
  TextList hints;
  for (const std::string& path : named_by_arguments_) {
    const auto name = plain_relative_path(path);
    if (name && (name->empty() || files_.contains(*name) || directories_.contains(*name))) continue;
    const auto source = try_real_path(path);
    if (!source || *source == "/" || *source == "/tmp" || is_sandbox_path(path)) continue;
    if (path.starts_with('/') && root_.shows(*source)) continue;
    const std::string base(base_name(absolute_path(path)));
    std::string fix = formatted("add --in {} and call it {}", shell_word(path), shell_word(base));
    if (name) fix = "add " + option_that_stages(path, *name);
    if (root_.shows(*source)) fix = "call it " + shell_word(*source);
    hints.push_back(formatted("{} is not in the sandbox; {}", escaped(path), fix));
    if (hints.size() == kMostHints) break;
  }
  hints.insert(hints.end(), skipped_.begin(), skipped_.end());
  return hints;
}

void InputChooser::finish(Plan& plan) const {
  const std::set<std::string> exported(plan.export_rules.allow.begin(),
                                       plan.export_rules.allow.end());
  std::uint64_t total = 0;
  for (const auto& [name, input] : files_) {
    plan.inputs.push_back(input);
    plan.inputs.back().linked = !exported.contains(name);
    total += std::min(input.size, UINT64_MAX - total);
  }
  if (total > rules_.max_size) {
    const Input& largest = *std::ranges::max_element(plan.inputs, {}, &Input::size);
    const std::string setting = formatted("input.max_size={}MiB", (total >> 20U) + 1);
    throw Failure(
        ErrorCode::kInputTooLarge,
        formatted("the inputs are {} ({} is the largest), more than input.max_size ({})",
                  format_size(total), escaped(largest.name), format_size(rules_.max_size)),
        {formatted("add --set {}, or share big data with --ro", setting), setting});
  }
  plan.input_directories.assign(directories_.begin(), directories_.end());
}

}  // namespace sbx
