#include "policy/plan/input_tree.hpp"

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/glob.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace sbx {

void refuse_name_clash(const std::string& name) {
  fail(ErrorCode::kInputInvalid,
       "two different inputs would be /in/{}; rename one with --in PATH:NAME", escaped(name));
}

// The job owns its copies, so their owner may read whatever the caller could. Setuid is dropped.
void InputTree::add_file(const std::string& name, const std::string& source,
                         const FileStatus& status) {
  const mode_t run = (status.st_mode & (S_IXGRP | S_IXOTH)) != 0 ? S_IXUSR : 0;
  add_file({.name = name,
            .source = source,
            .size = static_cast<std::uint64_t>(status.st_size),
            .mode = (status.st_mode & 0777) | S_IRUSR | run,
            .modified = to_nanoseconds(status.st_mtim),
            .use = Input::Use::kCopy,
            .device = status.st_dev,
            .inode = status.st_ino,
            .changed = to_nanoseconds(status.st_ctim)});
}

void InputTree::add_file(const Input& input) {
  if (has_directory(input.name) || links_.contains(input.name)) refuse_name_clash(input.name);
  const Input& chosen = files_.try_emplace(input.name, input).first->second;
  if (chosen.device != input.device || chosen.inode != input.inode) refuse_name_clash(input.name);
  add_parents_of(input.name);
}

void InputTree::add_directory(const std::string& name, const FileStatus& status) {
  if (name.empty()) return;
  if (files_.contains(name) || links_.contains(name)) refuse_name_clash(name);
  directories_[name] = {name, (status.st_mode & 01777) | S_IRUSR | S_IXUSR,
                        to_nanoseconds(status.st_mtim)};
  add_parents_of(name);
}

void InputTree::add_link(const InputLink& link, const std::string& leads_to) {
  if (files_.contains(link.name) || has_directory(link.name) ||
      links_.try_emplace(link.name, Link{link, leads_to}).first->second.leads_to != leads_to) {
    refuse_name_clash(link.name);
  }
  add_parents_of(link.name);
}

void InputTree::add_parents_of(const std::string& name) {
  const std::string parent(parent_of(name));
  if (parent.empty() || has_directory(parent)) return;
  FileStatus made{};
  made.st_mode = 0755;
  made.st_mtim = to_timespec(read_clock(CLOCK_REALTIME));
  add_directory(parent, made);
}

bool InputTree::has(const std::string& name) const {
  return files_.contains(name) || has_directory(name) || is_behind_link(name);
}

std::string InputTree::resolve(const std::string& name) const {
  if (links_.empty()) return name;
  std::string reached;
  for (const std::string_view component : split(name, '/')) {
    reached = child_path(reached, component);
    if (const auto link = links_.find(reached); link != links_.end())
      reached = link->second.leads_to;
  }
  return reached;
}

const Input* InputTree::file_at(const std::string& name) const {
  const auto file = files_.find(resolve(name));
  return file != files_.end() ? &file->second : nullptr;
}

bool InputTree::admits_mount(const std::string& name, const std::string& path) const {
  const auto is_shown = [&](const Input& input) {
    const auto status = try_status(AT_FDCWD, path + input.name.substr(name.size()));
    return status && status->st_dev == input.device && status->st_ino == input.inode;
  };
  if (is_behind_link(name) || (has_directory(name) && !path_exists(path + "/."))) return false;
  for (auto above = parent_of(name); !above.empty(); above = parent_of(above)) {
    if (files_.contains(std::string(above))) return false;
  }
  if (const Input* input = file_at(name)) return is_shown(*input);
  const auto all_below = [&](const auto& entries, const auto& holds) {
    return std::all_of(entries.lower_bound(name + "/"), entries.lower_bound(name + char{'/' + 1}),
                       holds);
  };
  const auto is_there = [&](const auto& entry) {
    return path_exists(path + entry.first.substr(name.size()));
  };
  return all_below(files_, [&](const auto& entry) { return is_shown(entry.second); }) &&
         all_below(directories_, is_there) && all_below(links_, is_there);
}

void InputTree::write_to(Plan& plan) const {
  const std::set<std::string_view> spelled_out(plan.export_rules.allow.begin(),
                                               plan.export_rules.allow.end());
  std::set<std::string_view> mounted;
  for (const SharedPath& shared : plan.shared_paths) mounted.insert(shared.name);
  for (const auto& [name, file] : files_) {
    Input& input = plan.inputs.emplace_back(file);
    if (input.use == Input::Use::kCopy && spelled_out.contains(name)) {
      input.use = Input::Use::kOutput;
      input.mode |= S_IWUSR;
    }
    for (std::string_view path = name; !path.empty(); path = parent_of(path)) {
      if (mounted.contains(path)) input.use = Input::Use::kNone;
    }
  }
  std::set<std::string_view> written_in;
  for (const std::string_view output : spelled_out) {
    if (!is_glob(output)) written_in.insert(parent_of(output));
  }
  for (const auto& [name, directory] : directories_) {
    plan.input_directories.emplace_back(directory).mode |= written_in.contains(name) ? S_IWUSR : 0;
  }
  for (const auto& [name, link] : links_) plan.input_links.push_back(link.link);
}

}  // namespace sbx
