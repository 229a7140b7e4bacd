#include "selftest/probe/probe.hpp"

#include <algorithm>
#include <cstring>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "selftest/processes.hpp"

namespace sbx::selftest {
namespace {

constexpr std::string_view kOperationEnd = ";";

std::string result_mark(std::size_t index) { return formatted("\n@{} ", index); }

}  // namespace

const Operation* find_operation(std::string_view name) {
  for (const auto table :
       {file_operations(), process_operations(), load_operations(), network_operations()}) {
    const auto found = std::ranges::find(table, name, &Operation::name);
    if (found != table.end()) return &*found;
  }
  return nullptr;
}

std::string perform(Arguments words) {
  const Operation* operation = words.empty() ? nullptr : find_operation(words.front());
  if (operation == nullptr || words.size() <= operation->least_arguments) {
    fail("the probe cannot do: {}", escaped(join({words.begin(), words.end()}, " ")));
  }
  try {
    return operation->perform(words.subspan(1));
  } catch (const Failure& failure) {
    if (failure.error_number() == 0) throw;
    return errno_name(failure.error_number());
  }
}

std::string perform_apart(Arguments words, const std::function<void()>& prepare) {
  return ask_child([&] {
    prepare();
    return perform(words);
  });
}

std::string outcome_of(long result) { return result < 0 ? errno_name(errno) : "ok"; }

std::string errno_name(int error_number) {
  const char* name = strerrorname_np(error_number);
  return name != nullptr ? name : "EUNKNOWN";
}

Words probe_arguments(const std::vector<Words>& operations) {
  Words arguments{"__probe"};
  for (const Words& words : operations) {
    arguments.insert(arguments.end(), words.begin(), words.end());
    arguments.emplace_back(kOperationEnd);
  }
  return arguments;
}

std::optional<std::string> probe_result(std::string_view output, std::size_t index) {
  const std::string mark = result_mark(index);
  const std::size_t start = output.find(mark);
  if (start == std::string_view::npos) return std::nullopt;
  output.remove_prefix(start + mark.size());
  return std::string(output.substr(0, output.find('\n')));
}

int probe_command(const Words& arguments) {
  std::size_t index = 0;
  for (auto start = arguments.begin(); start != arguments.end(); ++index) {
    const auto end = std::find(start, arguments.end(), kOperationEnd);
    const std::string result = perform({start, end});
    write_all(STDOUT_FILENO, result_mark(index) + result + "\n", "standard output");
    start = end == arguments.end() ? end : end + 1;
  }
  return 0;
}

}  // namespace sbx::selftest
