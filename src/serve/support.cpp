#include "serve/support.hpp"

#include <sys/eventfd.h>
#include <sys/random.h>

#include <charconv>
#include <ctime>

#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"

namespace sbx::serve {

Milliseconds wall_clock() { return read_clock(CLOCK_REALTIME) / kMillisecond; }

Milliseconds steady_clock() { return read_clock(CLOCK_MONOTONIC) / kMillisecond; }

std::string timestamp(Milliseconds time) {
  const std::time_t seconds = time / 1000;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return formatted("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900,
                   parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                   time % 1000);
}

std::string random_id(std::string_view prefix, std::size_t bytes) {
  std::string random(bytes, '\0');
  // The kernel never answers a request of up to 256 bytes in part.
  check(TEMP_FAILURE_RETRY(getrandom(random.data(), random.size(), 0)), "get random bytes");
  return std::string(prefix) + to_hex(random);
}

bool is_digest(std::string_view text) {
  constexpr std::string_view kPrefix = "sha256:";
  return text.starts_with(kPrefix) && text.size() == kPrefix.size() + 64 &&
         text.find_first_not_of("0123456789abcdef", kPrefix.size()) == std::string_view::npos;
}

std::optional<std::int64_t> whole_number(std::string_view text) {
  std::int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end || text.starts_with('-')) return std::nullopt;
  return number;
}

std::string read_range(int file, Bytes offset, Bytes length) {
  std::string bytes(length, '\0');
  Bytes filled = 0;
  while (filled < length) {
    const ssize_t count =
        check(TEMP_FAILURE_RETRY(pread(file, &bytes[filled], length - filled, offset + filled)),
              "read a file");
    if (count == 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

std::string sha256_of_file(int file) {
  constexpr Bytes kStep = 256 * kKibibyte;
  const Bytes size = status_of(file).st_size;
  Sha256 hash;
  for (Bytes offset = 0; offset < size; offset += kStep) {
    hash.add(read_range(file, offset, std::min(kStep, size - offset)));
  }
  return hash.finish();
}

Doorbell::Doorbell() : event_(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")) {}

void Doorbell::ring() const { eventfd_write(event_.get(), 1); }

void Doorbell::clear() const {
  eventfd_t rings = 0;
  eventfd_read(event_.get(), &rings);
}

}  // namespace sbx::serve
