#include "protocol/fields.hpp"

#include "base/failure.hpp"

namespace sbx {

FieldWriter& FieldWriter::number(std::uint64_t value) {
  for (unsigned shift = 0; shift < 64; shift += 8) bytes_ += static_cast<char>(value >> shift);
  return *this;
}

FieldWriter& FieldWriter::text(std::string_view value) {
  number(value.size());
  bytes_ += value;
  return *this;
}

std::uint64_t FieldReader::number() {
  std::uint64_t value = 0;
  unsigned shift = 0;
  for (const char byte : take(sizeof value)) {
    value |= std::uint64_t{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  return value;
}

std::string FieldReader::text() { return std::string(take(number())); }

void FieldReader::expect_end() const {
  if (!rest_.empty()) fail("an internal message goes on after its last field");
}

std::string_view FieldReader::take(std::uint64_t length) {
  if (length > rest_.size()) fail("an internal message ends inside a field");
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return taken;
}

}  // namespace sbx
