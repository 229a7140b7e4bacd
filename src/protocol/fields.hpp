// Numbers and byte strings in a message. A number is eight bytes, low first; a string is its length
// and its bytes. The reader trusts nothing, and throws a Failure where the message falls short.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sbx {

class FieldWriter {
 public:
  FieldWriter& number(std::uint64_t value);
  FieldWriter& text(std::string_view value);
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}
  std::uint64_t number();
  std::string text();
  void expect_end() const;

 private:
  std::string_view take(std::uint64_t length);

  std::string_view rest_;
};

}  // namespace sbx
