// The launcher reads the ELF header or #! line of a command that may be hostile.
#include "policy/plan/command/program_format.hpp"

#include <sys/mman.h>

#include <climits>

#include "base/files.hpp"
#include "target.hpp"

void fuzz(std::string_view input) {
  const sbx::Fd file(memfd_create("program", MFD_CLOEXEC));
  sbx::write_all(file.get(), input, "the program");
  const auto format = sbx::read_program_format(sbx::formatted("/proc/self/fd/{}", file.get()));
  require(format.interpreter.size() <= PATH_MAX, "the interpreter's path is bounded");
  require(format.interpreter.find('\0') == std::string::npos,
          "it is the path that the kernel sees");
}
