#include "launcher/streams/terminal_filter.hpp"

#include "catch.hpp"

namespace {

// The same whether it comes whole or a byte at a time.
std::string on_terminal(std::string_view bytes) {
  sbx::TerminalFilter whole;
  std::string at_once = whole.pass(bytes);
  at_once += whole.finish();
  sbx::TerminalFilter piecewise;
  std::string by_bytes;
  for (const char byte : bytes) by_bytes += piecewise.pass({&byte, 1});
  CHECK(by_bytes + piecewise.finish() == at_once);
  return at_once;
}

}  // namespace

TEST_CASE("text and colour reach a terminal, and the colour is reset") {
  CHECK(on_terminal("Café\t抹茶 ✅\r\n") == "Café\t抹茶 ✅\r\n");
  CHECK(on_terminal("\x1b[1;38:5:9mred") == "\x1b[1;38:5:9mred\x1b[0m");
}

TEST_CASE("other control sequences are shown instead of obeyed") {
  CHECK(on_terminal("\x1b]52;c;aGk=\a") == "\\x1b]52;c;aGk=\\x07");
  CHECK(on_terminal("\x1b[2J\x1b[6n") == "\\x1b[2J\\x1b[6n");
  CHECK(on_terminal("\x1b[>4;2m") == "\\x1b[>4;2m");
  CHECK(on_terminal("\xc2\x9bH \x9bH") == "\\xc2\\x9bH \\x9bH");
}

TEST_CASE("a sequence that is cut off or endless is not held back for ever") {
  CHECK(on_terminal("a\x1b[31") == "a\\x1b[31");
  CHECK(on_terminal("\xe2\x9c") == "\\xe2\\x9c");
  CHECK(sbx::TerminalFilter().pass("\x1b[" + std::string(100, '1')).size() == 105);
}
