#include "policy/plan/command/installation.hpp"

#include <algorithm>
#include <array>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

constexpr std::size_t kLargestVenvConfig = 65536;

std::vector<DirectoryEntry> entries_if_any(const std::string& path) {
  const Fd directory = try_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  return directory ? list_directory(directory.get()) : std::vector<DirectoryEntry>{};
}

// PREFIX for PREFIX/bin/NAME, unless that is the system.
std::optional<std::string> prefix_around(std::string_view program) {
  const std::string_view directory = parent_of(program);
  const std::string_view prefix = parent_of(directory);
  if (base_name(directory) != "bin" || prefix == "/" || prefix == "/usr") return std::nullopt;
  return std::string(prefix);
}

std::string_view without_version(std::string_view name) {
  return name.substr(0, name.find_first_of("0123456789.-"));
}

bool is_library_of(std::string_view interpreter, const std::string& directory,
                   const std::string& entry) {
  const std::string_view family = without_version(interpreter);
  const std::string_view stem = without_version(entry);
  if (family.empty()) return false;
  if (stem == "lib" + std::string(family)) return entry.find(".so") != std::string::npos;
  if (family == "node") return entry == "node_modules";
  // `pip install --user` makes lib/pythonX.Y too, but without the standard library.
  if (family == "python" || family == "pypy") {
    return (stem == "python" || stem == "pypy") &&
           path_exists(child_path(directory, entry) + "/os.py");
  }
  // Only for these, or any project with bin/NAME and lib/NAME would pass for an installation.
  constexpr auto kOthers =
      std::to_array<std::string_view>({"ruby", "perl", "php", "lua", "R", "julia"});
  return stem == family && std::ranges::count(kOthers, family) > 0 &&
         path_exists(child_path(directory, entry) + "/.");
}

bool holds_own_library(const std::string& prefix, std::string_view interpreter) {
  // In a conda environment, the libraries of every program are in the one `lib`.
  if (path_exists(prefix + "/conda-meta")) return true;
  for (const std::string& directory : {prefix + "/lib", prefix + "/lib64"}) {
    for (const DirectoryEntry& entry : entries_if_any(directory)) {
      if (is_library_of(interpreter, directory, entry.name)) return true;
    }
  }
  return false;
}

std::optional<std::string> venv_config(const std::string& prefix) {
  return try_read_regular(prefix + "/pyvenv.cfg", kLargestVenvConfig);
}

// The `bin` of the Python that a venv was made from.
std::optional<std::string> venv_home(std::string_view config) {
  for (const std::string_view line : split(config, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || trim(line.substr(0, equals)) != "home") continue;
    const std::string_view home = trim(line.substr(equals + 1));
    if (home.starts_with('/')) return std::string(home);
  }
  return std::nullopt;
}

bool is_shared_part(const std::string& prefix, const std::string& name) {
  const bool may_be_personal = name == "share" || name == "etc";
  if (may_be_personal && prefix == try_real_path(caller_home())) return false;
  if (name == "share") {  // in ~/.local, it holds the data of all the user's applications
    const std::string data_home = caller_variable("XDG_DATA_HOME");
    const auto share = try_real_path(prefix + "/share");
    return base_name(prefix) != ".local" && share != try_real_path(data_home) &&
           share != try_real_path(caller_home() + "/.local/share");
  }
  return name == "bin" || name.starts_with("lib") || name == "include" || name == "etc" ||
         name == "pyvenv.cfg";
}

void share_prefix(const std::string& prefix, JobRoot& root, SharedProgram& shared) {
  if (std::ranges::count(shared.prefixes, prefix) > 0) return;
  shared.prefixes.push_back(prefix);
  for (const DirectoryEntry& entry : entries_if_any(prefix)) {
    if (!is_shared_part(prefix, entry.name)) continue;
    const std::string path = child_path(prefix, entry.name);
    // A link is repeated and not followed: lib64 -> lib works, and lib -> ~/.ssh shows nothing.
    if (const auto target = try_read_link(AT_FDCWD, path)) {
      root.add_link(path, *target);
    } else {
      root.bind(path);
    }
  }
}

// A venv made with --copies has no link that leads to its base.
void share_venv_base(std::string_view config, JobRoot& root, SharedProgram& shared) {
  const auto home = venv_home(config);
  const auto real_home = home ? try_real_path(*home) : std::nullopt;
  const auto base = real_home ? prefix_around(*real_home + "/python") : std::nullopt;
  if (!home || !base || !holds_own_library(*base, "python")) return;
  root.follow(*home);
  share_prefix(*base, root, shared);
}

}  // namespace

bool is_installed(const std::string& program) {
  const auto directory = try_real_path(std::string(parent_of(program)));
  const auto prefix = prefix_around(child_path(directory.value_or("/"), base_name(program)));
  return prefix && (venv_config(*prefix) || holds_own_library(*prefix, base_name(program)));
}

SharedProgram share_program(const std::string& program, JobRoot& root) {
  JobRoot::Trail trail = root.follow(program);
  SharedProgram shared{.real_path = trail.end};
  trail.links.push_back(trail.end);
  for (const std::string& hop : trail.links) {
    const auto prefix = prefix_around(hop);
    if (!prefix) continue;
    if (const auto config = venv_config(*prefix)) {
      share_prefix(*prefix, root, shared);
      share_venv_base(*config, root, shared);
    } else if (hop == trail.end && holds_own_library(*prefix, base_name(hop))) {
      share_prefix(*prefix, root, shared);
    }
  }
  root.bind(trail.end);
  return shared;
}

}  // namespace sbx
