#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.hpp"

namespace {

// Otherwise a file that we open would take a standard stream's number, and get its traffic.
bool fill_standard_descriptors() {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor) return false;
  }
  return true;
}

}  // namespace

int main(int count, char** arguments) {
  if (!fill_standard_descriptors()) return sbx::kExitRefused;
  return sbx::dispatch({arguments + std::min(count, 1), arguments + count});
}
