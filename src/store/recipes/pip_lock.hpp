// A requirements file with hashes, as pip-compile and uv write it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sbx {

struct Requirement {
  std::string name;     // normalised
  std::string version;  // empty for one that is pinned by a URL and its hash
  std::string marker;   // which pip evaluates, for the interpreter that it runs on
  std::vector<std::string> hashes;
  unsigned line = 0;
};

// Refuses, with `file` and the line, whatever does not pin one package by its hash.
std::vector<Requirement> parse_pip_lock(std::string_view text, const std::string& file);

// "Foo_Bar" and "foo.bar" are both "foo-bar".
std::string normalised_project(std::string_view name);
// "1.0" and "1.0.0" are, and the wheel may add a local part, as in "1.0+cpu".
bool is_pinned_version(std::string_view of_wheel, std::string_view pinned);

struct WheelName {
  std::string project;  // normalised
  std::string version;
};
std::optional<WheelName> parse_wheel_name(std::string_view file);

}  // namespace sbx
