#include "state/lines.hpp"

#include <unistd.h>

#include <array>
#include <string>

#include "base/failure.hpp"

namespace sbx {

bool read_lines(int file, LineBounds bounds, const std::function<bool(std::string_view)>& visit) {
  std::array<char, 8192> chunk{};
  std::string line;
  for (off_t offset = 0; static_cast<std::uint64_t>(offset) <= bounds.file;) {
    const ssize_t count =
        check(TEMP_FAILURE_RETRY(pread(file, chunk.data(), chunk.size(), offset)), "read it");
    if (count == 0) return line.empty() || visit(line);
    offset += count;
    for (std::string_view rest(chunk.data(), count);;) {
      const std::size_t end = rest.find('\n');
      line += rest.substr(0, end);
      if (line.size() > bounds.line) return false;
      if (end == std::string_view::npos) break;
      if (!line.empty() && !visit(line)) return false;
      line.clear();
      rest.remove_prefix(end + 1);
    }
  }
  return false;
}

}  // namespace sbx
