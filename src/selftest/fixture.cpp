#include "selftest/fixture.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "selftest/probe.hpp"

namespace sbx::selftest {
namespace {

std::string shortened(const std::string& text, std::size_t most) {
  return escaped(text.size() <= most ? text : text.substr(0, most) + "...");
}

std::string_view role_of(const Step& step) {
  if (step.on_mismatch == Status::kSetupFailure) return "control ";
  if (step.on_mismatch == Status::kInconclusive) return "given ";
  return step.on_mismatch == Status::kSkipped ? "needs " : "";
}

}  // namespace

bool Fixture::follow(const std::vector<Step>& script) {
  for (const Step& step : script) {
    if (verdict_.status != Status::kPass) break;
    try {
      if (applies(step)) take(step);
    } catch (const Failure& failure) {
      conclude(Status::kSetupFailure,
               formatted("{}: {}", shortened(join(step.words, " "), 200), failure.what()));
    }
  }
  return verdict_.status == Status::kPass;
}

void Fixture::take(const Step& step) {
  step_ = &step;
  const Words words = expand(step.words, values_);
  std::string result;
  const auto settled = [&] {
    result = act(words);
    return !step.retried || matches(result, expand(step.expected, values_));
  };
  wait_until(settled, 30 * kSecond);
  judge(step, result);

  const std::vector<Step> job = std::exchange(finished_job_, {});
  if (job.empty()) return;
  const auto output = try_read_file(AT_FDCWD, values_.at("stdout")).value_or("");
  for (std::size_t index = 0; index < job.size(); ++index) {
    judge(job[index], probe_result(output, index).value_or("unfinished"), "  ");
  }
}

void Fixture::judge(const Step& step, const std::string& result, std::string_view indent) {
  const Words expected = expand(step.expected, values_);
  std::string line =
      formatted("{}{}{}: {}", indent, role_of(step),
                shortened(join(expand(step.words, values_), " "), 200), shortened(result, 1500));
  if (matches(result, expected)) {
    verdict_.evidence += line + "\n";
    return;
  }
  line += formatted(", expected {}", join(expected, " "));
  if (&step == step_ && (!step.job.empty() || step.words[0] == "run" || step.words[0] == "tool")) {
    const auto errors = try_read_file(AT_FDCWD, values_["stderr"]).value_or("");
    const auto lines = split(errors, '\n');
    if (!lines.empty()) line += formatted(" ({})", shortened(std::string(lines.back()), 400));
  }
  conclude(step.on_mismatch, line);
}

void Fixture::conclude(Status status, const std::string& line) {
  verdict_.evidence += line + "\n";
  if (verdict_.status != Status::kPass) return;
  verdict_.status = status;
  verdict_.cause = status == Status::kSkipped ? "needs " + entry_.needs : std::string(trim(line));
}

bool Fixture::wait_until(const std::function<bool()>& condition, Nanoseconds patience) {
  for (const Nanoseconds end = now() + patience; !condition(); sleep_for(5 * kMillisecond)) {
    if (interruption() != 0) fail("interrupted");
    if (now() > end) return false;
    listeners_.serve();
  }
  return true;
}

bool Fixture::applies(const Step& step) const {
  return step.backend.empty() || step.backend == session_.backend;
}

void Fixture::tidy_up() {
  if (verdict_.status == Status::kPass) return;  // the steps after each check saw nothing left
  desist({});
  invocations_.clear();
  for (int round = 0; round < 100 && processes_left({}) != "none"; ++round) {
    sleep_for(50 * kMillisecond);
  }
  invoke("tool", {"reconcile"});
  invocation("tool").process->ended(60 * kSecond);
}

}  // namespace sbx::selftest
