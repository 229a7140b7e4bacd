// The probe: small, harmless, finite operations that a check performs in a job or on the host.
// An operation only observes. Whether its result is the right one is for the ledger to say.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "selftest/step.hpp"

namespace sbx::selftest {

struct Operation {
  std::string_view name;
  std::size_t least_arguments;
  std::string (*perform)(Arguments);  // a Failure with an errno becomes that errno's name
};

std::span<const Operation> file_operations();
std::span<const Operation> process_operations();
std::span<const Operation> load_operations();
std::span<const Operation> network_operations();

const Operation* find_operation(std::string_view name);

// `words` is an operation's name and its arguments.
std::string perform(Arguments words);
// The same in a child, which first calls `prepare`: for what would change this process.
std::string perform_apart(Arguments words, const std::function<void()>& prepare);

// "ok", or the name of errno if `result` is negative.
std::string outcome_of(long result);
std::string errno_name(int error_number);

// `sbx-exec __probe`, the role in which this binary is a check's job.
int probe_command(const Words& arguments);
// The arguments of `sbx-exec __probe` that perform these operations in order.
Words probe_arguments(const std::vector<Words>& operations);
// What the probe printed for the operation of that index, if it came so far.
std::optional<std::string> probe_result(std::string_view output, std::size_t index);

// Printed by `hold`, which then waits for the end of its input.
constexpr std::string_view kHeldMark = "@held\n";

}  // namespace sbx::selftest
