// Structures as fields. Each structure lists its members once, in an overload of `members`, and
// that list serves both to write and to read it.
#pragma once

#include <concepts>
#include <string>
#include <type_traits>
#include <vector>

#include "base/failure.hpp"
#include "protocol/fields.hpp"

namespace sbx {

template <typename Value>
concept Scalar = std::integral<Value> || std::is_enum_v<Value>;

class Encoder {
 public:
  template <typename... Values>
  void operator()(Values&... values) {
    (put(values), ...);
  }
  [[nodiscard]] const std::string& bytes() const { return fields_.bytes(); }

 private:
  void put(std::string& text) { fields_.text(text); }
  template <typename Item>
  void put(std::vector<Item>& items) {
    fields_.number(items.size());
    for (Item& item : items) put(item);
  }
  template <typename Value>
  void put(Value& value) {
    if constexpr (Scalar<Value>) {
      fields_.number(static_cast<std::uint64_t>(value));
    } else {
      members(*this, value);
    }
  }

  FieldWriter fields_;
};

// Whoever decodes an enumeration from a guest checks its range.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : fields_(bytes) {}
  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  void expect_end() const { fields_.expect_end(); }

 private:
  void get(std::string& text) { text = fields_.text(); }
  template <typename Item>
  void get(std::vector<Item>& items) {  // never reserved: the count is only a claim
    for (std::uint64_t left = fields_.number(); left > 0; --left) get(items.emplace_back());
  }
  template <typename Value>
  void get(Value& value) {
    if constexpr (Scalar<Value>) {
      const std::uint64_t number = fields_.number();
      value = static_cast<Value>(number);
      if (static_cast<std::uint64_t>(value) != number) fail("a field cannot hold {}", number);
    } else {
      members(*this, value);
    }
  }

  FieldReader fields_;
};

template <typename Value>
std::string encode(Value value) {
  Encoder encoder;
  encoder(value);
  return encoder.bytes();
}

// Throws a Failure unless `bytes` is exactly one Value.
template <typename Value>
Value decode(std::string_view bytes) {
  Decoder decoder(bytes);
  Value value{};
  decoder(value);
  decoder.expect_end();
  return value;
}

}  // namespace sbx
