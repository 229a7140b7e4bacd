#include "serve/runner/sandbox_tool.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/process/child.hpp"
#include "base/text.hpp"

namespace sbx::serve {
namespace {

constexpr Nanoseconds kCommandTime = 60 * kSecond;

std::string find_sbx_exec() {
  const std::string self = try_read_link(AT_FDCWD, "/proc/self/exe").value_or("");
  const char* search_path = std::getenv("PATH");
  std::vector<std::string_view> directories = split(search_path != nullptr ? search_path : "", ':');
  directories.insert(directories.begin(), parent_of(self));
  for (const std::string_view directory : directories) {
    std::string path = formatted("{}/sbx-exec", directory);
    const auto status = try_status(AT_FDCWD, path);
    if (status && S_ISREG(status->st_mode) && access(path.c_str(), X_OK) == 0) return path;
  }
  fail("cannot find sbx-exec; install it beside sbx-serve or on PATH");
}

void add_options(std::vector<std::string>& line, const std::string& option,
                 const std::vector<std::string>& values) {
  for (const std::string& value : values) line.insert(line.end(), {option, value});
}

// The paths have passed require_safe_name, so they hold no quote, backslash or wildcard.
std::string toml_list(const std::vector<std::string>& paths) {
  return paths.empty() ? "[]" : formatted("[\"{}\"]", join(paths, "\",\""));
}

}  // namespace

SandboxTool::SandboxTool(std::string backend, std::vector<std::string> settings, std::int64_t slots)
    : program_(find_sbx_exec()),
      backend_(std::move(backend)),
      settings_(std::move(settings)),
      slots_(std::max<std::int64_t>(slots, 20)) {}

std::vector<std::string> SandboxTool::command_line(const RunOrder& order) const {
  std::vector<std::string> line{program_,    "--quiet",     "--backend", backend_,
                                "--profile", order.profile, "--out",     order.destination,
                                "--report",  order.report};
  add_options(line, "--set", {formatted("lifecycle.slots={}", slots_)});
  add_options(line, "--set", settings_);
  add_options(line, "--set", order.settings);
  // Last, so that no profile can undo them. Nothing may come from the server's own directory, and
  // --export is avoided because it would let the tenant's list raise the export limits.
  add_options(line, "--set",
              {"input.paths=[]", "input.from_args=false", "lifecycle.when_busy=refuse",
               "export.require=[]", "export.allow=" + toml_list(order.allowlist)});
  add_options(line, "--in", order.inputs);
  if (!order.bundle.empty()) add_options(line, "--bundle", {order.bundle});
  line.emplace_back("--");
  line.insert(line.end(), order.command.begin(), order.command.end());
  return line;
}

SandboxTool::Finished SandboxTool::run_to_end(const std::vector<std::string>& command_line) {
  constexpr std::size_t kMostOutput = 64 * kMebibyte;
  const Fd input = open_file(AT_FDCWD, "/dev/null", O_RDONLY);
  const Fd output = make_memory_file("output");
  const Fd errors = make_memory_file("errors");
  TiedChild child(ChildProgram{command_line, {input.get(), output.get(), errors.get()}});
  if (!child.reap(now() + kCommandTime)) {
    fail("`sbx-exec {}` did not end within {} s", command_line.at(1), kCommandTime / kSecond);
  }
  return {.code = child.wait(),
          .output = try_reread(output.get(), kMostOutput).value_or(""),
          .errors = escaped(trim(try_reread(errors.get()).value_or("")))};
}

std::string SandboxTool::ask(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program_);
  Finished finished = run_to_end(arguments);
  if (finished.code != 0) {
    fail("`sbx-exec {}` ended with {}: {}", arguments.at(1), finished.code, finished.errors);
  }
  return std::move(finished.output);
}

std::string SandboxTool::show_profile(const std::string& profile) const {
  std::vector<std::string> arguments{"profile", "show", profile, "--json"};
  add_options(arguments, "--set", settings_);
  return ask(arguments);
}

}  // namespace sbx::serve
