#include <csignal>
#include <cstdlib>
#include <string>

#include "base/failure.hpp"
#include "base/hooks.hpp"

namespace sbx::hooks {
namespace {

std::string list_from(const char* variable) {
  const char* value = std::getenv(variable);
  return formatted(",{},", value != nullptr ? value : "");
}

// Read before main, because init wipes its environment.
const std::string kFaults = list_from("SBX_TEST_FAULT");     // NOLINT(cert-err58-cpp)
const std::string kWeakened = list_from("SBX_TEST_WEAKEN");  // NOLINT(cert-err58-cpp)

bool lists(const std::string& list, std::string_view item, std::string_view suffix = "") {
  return list.find(formatted(",{}{},", item, suffix)) != std::string::npos;
}

}  // namespace

bool available() { return true; }

bool faulty(std::string_view step) { return lists(kFaults, step); }

void reach(std::string_view step) {
  if (lists(kFaults, step, ":kill")) {
    kill(getpid(), SIGKILL);
    _exit(1);  // PID 1 cannot signal itself
  }
  if (lists(kFaults, step, ":stop")) kill(getpid(), SIGSTOP);
  if (faulty(step)) fail("injected fault at {}", step);
}

bool weakened(std::string_view layer) { return lists(kWeakened, layer); }

std::vector<std::string> environment() {
  return {"SBX_TEST_FAULT=" + kFaults, "SBX_TEST_WEAKEN=" + kWeakened};
}

}  // namespace sbx::hooks
