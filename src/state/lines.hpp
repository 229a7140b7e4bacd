// Reads a stored file of lines in bounded memory, whatever has become of it.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace sbx {

struct LineBounds {
  std::size_t line;
  std::uint64_t file;
};

// Visits each line that is not empty, also a last one without its newline. False if `visit` said
// so, or a bound was passed.
bool read_lines(int file, LineBounds bounds, const std::function<bool(std::string_view)>& visit);

}  // namespace sbx
