// toml++ is compiled from its headers, and the linker keeps one copy of each function. So every
// file must configure it alike, by including it through this one.
#pragma once

// Together these keep C++ streams and locales out of the parser's path.
#define TOML_ENABLE_FORMATTERS 0
#define TOML_FLOAT_CHARCONV 1
// The parser asserts on some malformed input that it goes on to refuse properly, and under
// NDEBUG it would make the compiler assume those assertions.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>
