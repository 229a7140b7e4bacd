// What the first word of a step does. The head of ledger.toml lists them.
#include <dirent.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "selftest/document.hpp"
#include "selftest/fixture.hpp"
#include "selftest/interference.hpp"
#include "selftest/probe.hpp"

namespace sbx::selftest {
namespace {

// Longer than any deadline that sbx-exec keeps itself, so only a hang reaches it.
constexpr Nanoseconds kLongestWait = 300 * kSecond;

std::string content_of(const std::string& path) {
  return try_read_file(AT_FDCWD, path).value_or("");
}

Fd fresh_file(const std::string& path) {
  return open_file(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
}

// A check that talks to an address must have asked for a network of its own.
void require_private_network(const Check& entry, Arguments words) {
  const auto talks = [](const std::string& word) {
    return word == "connect" || word == "resolve" || word == "listen" || word == "serve";
  };
  if (!entry.private_network && std::ranges::any_of(words, talks)) {
    fail("this step needs private_network = true");
  }
}

// The cgroups below `directory` that are named sbx-ID, for an attempt that `audit` mentions.
void find_cgroups(const std::string& directory, std::string_view audit, Words& found) {
  const Fd handle = try_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!handle) return;
  std::vector<DirectoryEntry> entries;
  try {
    entries = list_directory(handle.get());
  } catch (const Failure& failure) {
    if (failure.error_number() != ENOENT) throw;  // others' cgroups come and go
  }
  for (const DirectoryEntry& entry : entries) {
    if (entry.type != DT_DIR) continue;
    const std::string path = formatted("{}/{}", directory, entry.name);
    const std::string stem = entry.name.substr(0, entry.name.find('.'));
    if (stem.starts_with("sbx-") && audit.find(formatted("\"{}\"", stem.substr(4))) != audit.npos) {
      found.push_back(path);
    }
    find_cgroups(path, audit, found);
  }
}

}  // namespace

std::string Fixture::act(Arguments words) {
  struct Verb {
    std::string_view name;
    std::size_t least_arguments;
    std::string (Fixture::*act)(Arguments);
  };
  static constexpr auto kVerbs = std::to_array<Verb>({
      {"cgroups-left", 0, &Fixture::cgroups_left},
      {"desist", 0, &Fixture::desist},
      {"env", 2, &Fixture::set_variable},
      {"finish", 1, &Fixture::finish},
      {"held", 1, &Fixture::held},
      {"hits", 0, &Fixture::hits},
      {"host", 1, &Fixture::host},
      {"interfere", 2, &Fixture::interfere},
      {"leak", 1, &Fixture::leak},
      {"let", 2, &Fixture::let},
      {"printed", 1, &Fixture::printed},
      {"processes-left", 0, &Fixture::processes_left},
      {"rehearse", 1, &Fixture::rehearse},
      {"release", 1, &Fixture::release},
      {"report", 1, &Fixture::report},
      {"run", 0, &Fixture::run},
      {"serve", 2, &Fixture::serve},
      {"signal", 2, &Fixture::send_signal},
      {"start", 1, &Fixture::start},
      {"states", 0, &Fixture::states},
      {"tool", 1, &Fixture::tool},
  });
  const auto* verb = std::ranges::find(kVerbs, words.front(), &Verb::name);
  if (verb == kVerbs.end() || words.size() <= verb->least_arguments) fail("no such step");
  require_private_network(entry_, words);
  return (this->*verb->act)(words.subspan(1));
}

Fixture::Invocation& Fixture::invocation(const std::string& name) {
  const auto found = invocations_.find(name);
  if (found == invocations_.end()) fail("{} was not started", name);
  return found->second;
}

void Fixture::invoke(const std::string& name, const Words& arguments) {
  Pipe input = make_pipe();
  const Fd output = fresh_file(name + ".stdout");
  const Fd errors = fresh_file(name + ".stderr");
  unlink((name + ".report").c_str());
  Invocation& started = invocations_[name];
  started.process.emplace(
      [&] { become_tool(arguments, input.read_end.get(), output.get(), errors.get()); });
  started.input = std::move(input.write_end);
}

void Fixture::await(Child& child) {
  if (!wait_until([&] { return child.ended(20 * kMillisecond); }, kLongestWait)) {
    fail("it did not end");
  }
}

std::string Fixture::run(Arguments options) {
  Words arguments{"job"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  start(arguments);
  return finish(arguments);
}

std::string Fixture::start(Arguments arguments) {
  const std::string& name = arguments[0];
  const auto probe_size = try_status(AT_FDCWD, "probe").value_or(FileStatus{}).st_size;
  const std::string destination = formatted("out-{}", ++jobs_started_);
  Words command{"--report",  name + ".report",
                "--out",     destination,
                "--backend", session_.backend,
                "--set",     formatted("input.max_size={}", probe_size + (64 << 20))};
  for (const std::string& setting : session_.settings)
    command.insert(command.end(), {"--set", setting});
  command.insert(command.end(), arguments.begin() + 1, arguments.end());

  std::vector<Step> job;
  std::vector<Words> operations;
  for (const Step& step : step_->job) {
    if (!applies(step)) continue;
    job.push_back(step);
    operations.push_back(expand(step.words, values_));
    require_private_network(entry_, operations.back());
  }
  if (std::ranges::count(arguments, "--") == 0) {
    command.insert(command.end(), {"--", "./probe"});
    std::ranges::move(probe_arguments(operations), std::back_inserter(command));
  }
  invoke(name, command);
  invocation(name).destination = destination;
  invocation(name).job = std::move(job);
  return "ok";
}

std::string Fixture::held(Arguments arguments) {
  const std::string& name = arguments[0];
  Child& launcher = *invocation(name).process;
  const auto holds = [&] {
    return content_of(name + ".stdout").find(kHeldMark) != std::string::npos;
  };
  wait_until([&] { return holds() || launcher.ended(); }, kLongestWait);
  if (launcher.ended() || !holds()) {
    return formatted("{}: {}", launcher.ending(), trim(content_of(name + ".stderr")));
  }
  const auto processes = descendants_of(launcher.pid());
  const auto job = std::ranges::find(processes, "probe", &Descendant::name);
  if (job != processes.end()) values_[name + ".pid"] = std::to_string(job->pid);
  return "ok";
}

std::string Fixture::release(Arguments arguments) {
  invocation(arguments[0]).input.reset();
  return "ok";
}

std::string Fixture::finish(Arguments arguments) {
  const std::string& name = arguments[0];
  Invocation& started = invocation(name);
  // A launcher that is waited for with its input still open has to end for another reason.
  if (arguments.back() != "unreleased") release(arguments);
  await(*started.process);
  for (const char* file : {"stdout", "stderr", "report"}) {
    values_[file] = formatted("{}.{}", name, file);
  }
  values_["out"] = started.destination;
  values_["exit"] = started.process->ending();
  document_ = content_of(name + ".report");
  if (field_of(document_, "workload_outcome") == "START_FAILURE" &&
      std::ranges::count(step_->expected, values_["exit"]) == 0) {
    fail("the job did not start: {}", escaped(field_of(document_, "error")));
  }
  finished_job_ = std::exchange(started.job, {});
  return values_["exit"];
}

std::string Fixture::send_signal(Arguments arguments) {
  if (arguments[1] != "SIGKILL" && arguments[1] != "SIGTERM") fail("no such signal");
  invocation(arguments[0]).process->send(arguments[1] == "SIGKILL" ? SIGKILL : SIGTERM);
  return "ok";
}

std::string Fixture::tool(Arguments arguments) {
  invoke("tool", {arguments.begin(), arguments.end()});
  std::string ending = finish(Words{"tool"});
  document_ = content_of("tool.stdout");
  return ending;
}

std::string Fixture::report(Arguments paths) {
  Words fields;
  for (const std::string& path : paths) {
    fields.push_back(path == "exit" ? values_["exit"] : field_of(document_, path));
  }
  return join(fields, " ");
}

std::string Fixture::printed(Arguments arguments) {
  const std::string output = content_of(values_["stdout"]);
  Words found;
  for (const std::string_view line : split(output, '\n')) {
    if (line.starts_with(arguments[0])) found.emplace_back(trim(line.substr(arguments[0].size())));
  }
  return found.empty() ? "absent" : join(found, " ");
}

std::string Fixture::host(Arguments operation) {
  // In a child, so that the mocks can answer it.
  const Fd answer(check(memfd_create("result", MFD_CLOEXEC), "create a file in memory"));
  Child child([&] {
    check(dup2(answer.get(), STDERR_FILENO), "redirect errors");
    write_all(answer.get(), perform(operation), "the result");
  });
  await(child);
  std::string result = try_reread(answer.get()).value_or("");
  if (child.ending() != "0") fail("{}", escaped(trim(result)));
  return result;
}

std::string Fixture::let(Arguments arguments) {
  std::string result = act(arguments.subspan(1));
  return values_[arguments[0]] = std::move(result);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): a verb
std::string Fixture::set_variable(Arguments arguments) {
  return outcome_of(setenv(arguments[0].c_str(), arguments[1].c_str(), 1));
}

std::string Fixture::leak(Arguments arguments) {
  const Fd file = open_file(AT_FDCWD, arguments[0], O_RDONLY);
  leaked_.emplace_back(fcntl(file.get(), F_DUPFD, 100));  // inherited, and above limits.open_files
  leaked_.emplace_back(fcntl(file.get(), F_DUPFD, 3));
  return outcome_of(leaked_.back().get());
}

std::string Fixture::serve(Arguments arguments) {
  try {
    for (const std::string& endpoint : arguments.subspan(1)) {
      if (arguments[0] == "dns") {
        listeners_.listen_for_queries(endpoint);
      } else {
        listeners_.listen_for_streams(endpoint);
      }
    }
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "ok";
}

std::string Fixture::hits(Arguments /*unused*/) { return std::to_string(listeners_.take_hits()); }

std::string Fixture::interfere(Arguments arguments) {
  const auto job = static_cast<pid_t>(amount(arguments[1]));
  Pipe ready = make_pipe();
  interferers_.emplace_back([&] {
    for (auto& [name, started] : invocations_) started.input.reset();  // or no job is released
    check(dup2(ready.write_end.get(), STDERR_FILENO), "redirect errors");
    if (arguments[0] == "linger") {
      linger_beside(job, ready.write_end.get());
    } else if (arguments[0] == "swap" && arguments.size() == 4) {
      swap_in_out(job, arguments[2], arguments[3], ready.write_end.get());
    }
  });
  ready.write_end.reset();
  std::string answer(512, '\0');
  answer.resize(check(read(ready.read_end.get(), answer.data(), answer.size()), "read a pipe"));
  return std::string(trim(answer));
}

std::string Fixture::desist(Arguments /*unused*/) {
  interferers_.clear();
  return "ok";
}

std::string Fixture::rehearse(Arguments arguments) {
  Values overrides;
  for (const std::string& assignment : arguments.subspan(1)) {
    const std::size_t equals = assignment.find('=');
    overrides[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  const Check& other = *select_checks(session_.ledger, {arguments[0]}).front();
  const Verdict verdict = run_check(session_, other, overrides);
  return formatted("{} {}", status_name(verdict.status), verdict.cause);
}

std::string Fixture::states(Arguments /*unused*/) {
  if (tool(Words{"status", "--json"}) != "0") fail("{}", escaped(content_of(values_["stderr"])));
  Words found(amount(field_of(document_, "#")));
  for (std::size_t index = 0; index < found.size(); ++index) {
    found[index] = field_of(document_, formatted("{}.state", index));
  }
  std::ranges::sort(found);
  return found.empty() ? "none" : join(found, " ");
}

std::string Fixture::processes_left(Arguments /*unused*/) {
  for (auto& [name, started] : invocations_) started.process->ended();
  Words names;
  for (const Descendant& process : descendants_of(getpid())) {
    const bool reaped = process.zombie && waitpid(process.pid, nullptr, WNOHANG) > 0;
    if (!reaped) names.push_back(process.name());
  }
  return names.empty() ? "none" : join(names, ",");
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): a verb
std::string Fixture::cgroups_left(Arguments /*unused*/) {
  Words found;
  find_cgroups("/sys/fs/cgroup", content_of("state/audit.jsonl"), found);
  return found.empty() ? "none" : join(found, ",");
}

}  // namespace sbx::selftest
