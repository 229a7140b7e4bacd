#include "policy/plan/planner.hpp"

#include <sched.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "policy/plan/command/launch.hpp"
#include "policy/plan/inputs.hpp"
#include "policy/plan/job_root.hpp"
#include "policy/protected/protected_files.hpp"
#include "policy/seccomp/syscall_filter.hpp"

namespace sbx {
namespace {

std::uint64_t usable_cpus(std::uint64_t wanted) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) < 0) return wanted;
  return std::min<std::uint64_t>(wanted, CPU_COUNT(&allowed));
}

void append_new(TextList& list, const TextList& additions) {
  for (const std::string& addition : additions) {
    if (std::ranges::count(list, addition) == 0) list.push_back(addition);
  }
}

std::string job_search_path(const Launch& launch, const BundleMount& bundle) {
  TextList directories;
  if (!bundle.tree.empty()) directories.push_back(bundle.programs);
  append_new(directories, launch.directories);
  append_new(directories, {"/usr/local/bin", "/usr/bin", "/bin"});
  std::erase_if(directories, [](const std::string& path) { return path.find(':') < path.size(); });
  return join(directories, ":");
}

TextList job_environment(const Profile& profile, const Limits& limits, const Launch& launch,
                         const BundleMount& bundle) {
  // Each pool gets a share of the tasks, so that there is room for the job's own workers.
  const auto pool = [&](std::uint64_t share, std::uint64_t most) {
    return std::to_string(std::clamp<std::uint64_t>(limits.tasks / share, 1, most));
  };
  const std::string numeric_threads = pool(8, limits.cpus);
  TextTable variables = profile.environment;
  variables.insert({
      {"PATH", job_search_path(launch, bundle)},
      {"LANG", "C.UTF-8"},
      {"HOME", "/scratch"},
      {"TMPDIR", "/tmp"},
      {"TZ", "UTC"},
      {"PYTHONDONTWRITEBYTECODE", "1"},
      {"PYTHONUNBUFFERED", "1"},
      {"OMP_NUM_THREADS", numeric_threads},
      {"OPENBLAS_NUM_THREADS", numeric_threads},
      {"MKL_NUM_THREADS", numeric_threads},
      {"NUMEXPR_NUM_THREADS", numeric_threads},
      {"UV_THREADPOOL_SIZE", pool(16, 4)},
      {"NODE_OPTIONS", "--v8-pool-size=" + pool(16, std::min<std::uint64_t>(limits.cpus, 4))},
  });
  if (!bundle.variable.empty()) {  // after whatever the operator put there
    std::string& search_path = variables[bundle.variable];
    search_path += (search_path.empty() ? "" : ":") + bundle.path;
  }
  TextList environment;
  for (const auto& [name, value] : variables)
    environment.push_back(formatted("{}={}", name, value));
  return environment;
}

// A program that process.exec lists comes with its installation, #! chain and loader.
TextList listed_programs(const std::string& path, JobRoot& root) {
  const auto located = root.pinned().image.empty() && root.pinned().bundle.tree.empty()
                           ? std::nullopt
                           : root.locate(path);
  if (!located && !root.pinned().image.empty()) return {path};
  const auto status = try_status(AT_FDCWD, located ? located->source : path);
  if (is_sandbox_path(path) || !status || S_ISDIR(status->st_mode)) return {path};
  try {
    return plan_launch({path}, nullptr, root).programs;
  } catch (const Failure& failure) {
    throw Failure(ErrorCode::kProfileInvalid, "process.exec: " + failure.cause(), failure.fix());
  }
}

// An input that may be executed in /in may be in the working directory too.
void admit_working_copies(Plan& plan) {
  TextList originals = plan.executables;
  std::erase_if(originals, [](const std::string& path) { return !is_within(path, "/in"); });
  for (const Input& input : plan.inputs) {
    const auto admits = [&](const std::string& path) {
      return is_within("/in/" + input.name, absolute_path(path));
    };
    if ((input.mode & S_IXUSR) != 0 && std::ranges::any_of(originals, admits))
      plan.executables.push_back("/out/" + input.name);
  }
}

// COMMAND was found and mounted as any other, so it is started by the path that came of that.
void wrap_command(const TextList& wrapper, Plan& plan) {
  if (!plan.arguments.empty()) plan.arguments.front() = plan.executable;
  plan.arguments.insert(plan.arguments.begin(), wrapper.begin(), wrapper.end());
  plan.executable = "/in/" + wrapper.front();
}

// A guest has a system of its own, so only what was added to the host's crosses.
void leave_command_to_guest(const JobRoot& root, Planned& planned) {
  const std::vector<RootEntry> system = JobRoot(planned.plan.limits.cpus, "").entries();
  for (const RootEntry& entry : root.entries()) {
    if (std::ranges::count(system, entry.path, &RootEntry::path) == 0)
      planned.plan.root.push_back(entry);
  }
  planned.interpreter_note = "COMMAND is looked up in the guest's image";
}

}  // namespace

Planned make_plan(const Profile& profile, const RunRequest& request,
                  const std::string& state_directory, const PinnedTrees& pinned) {
  const bool in_guest = request.backend == "vm";
  Plan plan{{.arguments = request.command,
             .proc_view = profile.proc_view,
             .executable_scratch = profile.executable_scratch,
             .execute_anything = profile.execute_anything,
             .filters = failing_as(ErrorCode::kProfileInvalid,
                                   [&] { return job_filters(profile.seccomp); }),
             .limits = profile.limits,
             .budgets = profile.budgets,
             .strict = request.strict},
            profile.export_rules,
            request.destination,
            protected_paths(profile, request, state_directory)};
  plan.limits.cpus =
      usable_cpus(std::min(profile.limits.cpus, in_guest ? profile.vm.cpus : UINT64_MAX));

  JobRoot root(plan.limits.cpus, state_directory, pinned);
  std::vector<JobRoot::Shown> shown;
  for (const std::string& path : profile.read_only) shown.push_back(root.add_read_only(path));
  root.add_pinned();

  InputChooser inputs(profile, root);
  for (const Input& input : request.chosen_inputs) inputs.add_chosen(input);
  for (const std::string& option : request.inputs) inputs.add_named(option);
  const std::vector<std::string>& command = request.command;
  if (!command.empty()) inputs.add_command(command.front());
  for (std::size_t at = 1; at < command.size(); ++at) inputs.add_argument(command[at]);
  inputs.add_matches();
  inputs.finish(shown, plan);

  Planned planned{.plan = std::move(plan),
                  .hints = inputs.hints(),
                  .naming_hints = inputs.naming_hints(),
                  .staged_command = inputs.command()};
  if (in_guest) {
    leave_command_to_guest(root, planned);
    return planned;
  }
  plan_command(profile, root, planned);
  if (!request.wrapper.empty()) wrap_command(request.wrapper, planned.plan);
  planned.plan.root.insert(planned.plan.root.end(), request.mounts.begin(), request.mounts.end());
  return planned;
}

void plan_command(const Profile& profile, JobRoot& root, Planned& planned) {
  Plan& plan = planned.plan;
  const auto staged = std::ranges::find(plan.inputs, planned.staged_command, &Input::name);
  const Launch launch =
      plan.arguments.empty()
          ? Launch{}
          : plan_launch(plan.arguments, staged != plan.inputs.end() ? &*staged : nullptr, root);
  plan.executable = launch.executable;
  plan.arguments = launch.arguments;
  plan.environment = job_environment(profile, plan.limits, launch, root.pinned().bundle);
  append_new(plan.executables, launch.programs);
  for (const std::string& path : profile.executables) {
    append_new(plan.executables, listed_programs(path, root));
  }
  admit_working_copies(plan);
  if (plan.execute_anything || is_within(launch.real_path, "/usr/lib/jvm"))
    root.add_java_settings();
  plan.root = root.entries();
  planned.executable = launch.real_path;
  planned.interpreter_note = join(launch.notes, "; ");
}

}  // namespace sbx
