#include "policy/plan/command/program_search.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

constexpr std::size_t kLargestPyenvFile = 4096;

// Why `path` cannot be executed, as an errno, or 0.
int execution_error(const std::string& path) {
  const auto status = try_status(AT_FDCWD, path);
  if (!status) return errno;
  if (S_ISDIR(status->st_mode)) return EISDIR;
  return S_ISREG(status->st_mode) && access(path.c_str(), X_OK) == 0 ? 0 : EACCES;
}

[[noreturn]] void refuse_program(const std::string& path, int error) {
  const bool missing = error == ENOENT || error == ENOTDIR;
  const bool fixable = error == EACCES && path_exists(path);
  throw Failure(missing ? ErrorCode::kCommandNotFound : ErrorCode::kCommandNotExecutable,
                formatted("cannot execute {}: {}", escaped(path), error_text(error)),
                {fixable ? "run chmod +x on it, or put its interpreter in front" : ""});
}

// PYENV_ROOT, if `path` is one of pyenv's shims.
std::optional<std::string> pyenv_root_of(const std::string& path) {
  if (path.starts_with("/usr/bin/")) return std::nullopt;
  const std::string real = try_real_path(path).value_or(path);
  if (base_name(parent_of(real)) != "shims") return std::nullopt;
  const std::string script = try_read_regular(real, kLargestPyenvFile).value_or("");
  if (!script.starts_with("#!") || script.find("pyenv") == std::string::npos) return std::nullopt;
  constexpr std::string_view kLabel = "export PYENV_ROOT=\"";
  for (const std::string_view line : split(script, '\n')) {
    if (line.starts_with(kLabel) && line.ends_with('"') && line.size() > kLabel.size()) {
      return std::string(line.substr(kLabel.size(), line.size() - kLabel.size() - 1));
    }
  }
  return std::string(parent_of(parent_of(real)));
}

struct PyenvChoice {
  std::vector<std::string> versions;
  std::string origin;
};

std::optional<PyenvChoice> read_version_file(const std::string& file) {
  const auto text = try_read_regular(file, kLargestPyenvFile);
  if (!text) return std::nullopt;
  PyenvChoice choice{.origin = file};
  for (const std::string_view line : split(*text, '\n')) {
    const std::string_view words = trim(line);
    const std::string_view version = words.substr(0, words.find_first_of(" \t"));
    if (!version.empty() && !version.starts_with('#')) choice.versions.emplace_back(version);
  }
  return choice;
}

PyenvChoice choose_pyenv_versions(const std::string& root) {
  if (const std::string variable = caller_variable("PYENV_VERSION"); !variable.empty()) {
    const auto versions = split(variable, ':');
    return {{versions.begin(), versions.end()}, "PYENV_VERSION"};
  }
  for (std::string directory = caller_directory();; directory = std::string(parent_of(directory))) {
    if (auto choice = read_version_file(child_path(directory, ".python-version"))) return *choice;
    if (directory == "/") break;
  }
  return read_version_file(root + "/version").value_or(PyenvChoice{.origin = "pyenv's default"});
}

// To pyenv, "3.12" means the latest 3.12.N.
std::optional<std::string> installed_pyenv_version(const std::string& root, std::string version) {
  const std::string versions = root + "/versions";
  if (!plain_relative_path(version)) return std::nullopt;
  if (path_exists(child_path(versions, version))) return version;
  if (version.starts_with("python-")) return installed_pyenv_version(root, version.substr(7));
  const Fd directory = try_open(AT_FDCWD, versions, O_RDONLY | O_DIRECTORY);
  if (!directory) return std::nullopt;
  std::optional<std::string> latest;
  version += '.';
  for (const auto& [name, type] : list_directory(directory.get())) {
    const bool release = name.find_first_not_of("0123456789.", version.size()) == std::string::npos;
    if (!name.starts_with(version) || !release) continue;
    if (!latest || strverscmp(name.c_str(), latest->c_str()) > 0) latest = name;
  }
  return latest;
}

// Empty if pyenv would pass the name on to the rest of PATH.
std::optional<FoundProgram> behind_shim(const std::string& root, std::string_view name) {
  const PyenvChoice choice = choose_pyenv_versions(root);
  std::optional<std::string> missing;
  for (const std::string& wanted : choice.versions) {
    if (wanted == "system") return std::nullopt;
    const auto version = installed_pyenv_version(root, wanted);
    if (!version) {
      missing = wanted;
      continue;
    }
    const std::string path = formatted("{}/versions/{}/bin/{}", root, *version, name);
    if (execution_error(path) == 0) {
      return FoundProgram{path, formatted("pyenv version {}, set by {}", *version, choice.origin)};
    }
  }
  if (!missing) return std::nullopt;
  fail(ErrorCode::kCommandNotFound,
       "pyenv version '{}', set by {}, is not installed; install it, or "
       "choose another with PYENV_VERSION",
       escaped(*missing), escaped(choice.origin));
}

std::vector<std::string> search_directories() {
  const char* variable = getenv("PATH");
  const std::string path = variable != nullptr ? variable : "/usr/local/bin:/usr/bin:/bin";
  std::vector<std::string> directories;
  for (std::size_t start = 0; start <= path.size();) {
    const std::size_t end = std::min(path.find(':', start), path.size());
    directories.push_back(end == start ? "." : path.substr(start, end - start));
    start = end + 1;
  }
  return directories;
}

// Remembers in `unusable` the first file of that name that lacks the execute bit.
std::optional<FoundProgram> search_path(const std::string& name, std::string& unusable) {
  for (const std::string& directory : search_directories()) {
    const std::string path = child_path(directory, name);
    if (const int error = execution_error(path); error != 0) {
      if (error == EACCES && unusable.empty() && path_exists(path)) unusable = path;
    } else if (const auto root = pyenv_root_of(path)) {
      if (auto program = behind_shim(*root, name)) return program;
    } else {
      return FoundProgram{absolute_path(path), "found on PATH"};
    }
  }
  return std::nullopt;
}

FoundProgram find_by_name(const std::string& name) {
  std::string unusable;
  if (auto program = search_path(name, unusable)) return *program;
  if (auto program = name == "python" ? search_path("python3", unusable) : std::nullopt) {
    program->reason += ", as there is no python";
    return *program;
  }
  if (!unusable.empty()) refuse_program(unusable, EACCES);
  std::string fix;
  if (path_exists(name)) {
    fix = formatted("for the file here write {}, or put its interpreter in front",
                    shell_word("./" + name));
  } else if (name.find(' ') != std::string::npos) {
    fix = formatted("for a shell command write -- sh -c {}", shell_word(name));
  } else if (name.find('=') != std::string::npos) {
    fix = formatted("to set a variable write --env {} before the --", shell_word(name));
  }
  throw Failure(ErrorCode::kCommandNotFound, shell_word(name) + ": command not found on PATH",
                {fix});
}

}  // namespace

FoundProgram find_program(const std::string& name) {
  if (name.find('/') == std::string::npos) return find_by_name(name);
  if (const int error = execution_error(name); error != 0) refuse_program(name, error);
  const auto root = pyenv_root_of(name);
  if (!root) return {absolute_path(name), ""};
  const std::string shimmed(base_name(name));
  if (auto program = behind_shim(*root, shimmed)) return *program;
  return find_by_name(shimmed);
}

}  // namespace sbx
