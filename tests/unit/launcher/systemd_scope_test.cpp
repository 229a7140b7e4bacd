// What a real systemd says is tested in the guests. These are the answers that it cannot be made to
// give.
#include "launcher/cgroup/systemd_scope.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <thread>

#include "base/files.hpp"
#include "catch.hpp"

namespace sbx {
namespace {

constexpr std::string_view kGreeting = "DATA\r\nOK 0123456789abcdef\r\n";

std::string bus_frame(char type, std::string fields, const std::string& body) {
  const std::array<std::uint32_t, 4> words = {0, static_cast<std::uint32_t>(body.size()), 1,
                                              static_cast<std::uint32_t>(fields.size())};
  std::string header(sizeof words, '\0');
  std::memcpy(header.data(), words.data(), sizeof words);
  header[0] = 'l';
  header[1] = type;
  fields.resize((fields.size() + 7) / 8 * 8);
  return header + fields + body;
}

// The failure of asking for a scope from a mock that says `answer`, and then hangs up or is silent.
std::string scope_failure(const std::string& answer, bool hang_up = true) {
  const std::string path = formatted("/tmp/sbx-mock-systemd-{}", getpid());
  const Fd listener(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, path.size());
  REQUIRE(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(listen(listener.get(), 1) == 0);
  Fd client;
  std::jthread mock([&] {
    client = Fd(accept(listener.get(), nullptr, nullptr));
    unlink(path.c_str());
    send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    if (hang_up) shutdown(client.get(), SHUT_WR);
  });
  return failure_of([&] {
    start_systemd_scope(path, "ours.scope", 1, now() + (hang_up ? 30 * kSecond : kSecond / 10));
  });
}

TEST_CASE("only the end of our own job ends the wait for a scope") {
  const std::string others = std::string(kGreeting) + bus_frame(2, "", "ours.scope") +
                             bus_frame(4, "JobNew", "ours.scope") +
                             bus_frame(4, "JobRemoved", "theirs.scope");
  CHECK(scope_failure(others + bus_frame(4, "JobRemoved", "ours.scope")).empty());
  CHECK(scope_failure(others) == "systemd closed the connection");
}

TEST_CASE("systemd's refusal is passed on, escaped") {
  const std::string reason = std::string(4, '\0') + "no\nscope" + '\0';
  CHECK(scope_failure(std::string(kGreeting) + bus_frame(3, "", reason)) ==
        "systemd refused: no\\x0ascope");
  CHECK(scope_failure(std::string(kGreeting) + bus_frame(3, "", "")) == "systemd refused: ");
}

TEST_CASE("a manager that is silent or makes no sense is given up on") {
  CHECK(contains(scope_failure("", false), "did not answer in time"));
  CHECK(contains(scope_failure("REJECTED\r\n"), "does not accept"));
  CHECK(contains(scope_failure(std::string(4096, 'x')), "does not accept"));
  CHECK(contains(scope_failure(std::string(kGreeting) + std::string(16, 'x')), "malformed"));
  CHECK(contains(scope_failure(std::string(kGreeting) + std::string(16, 'l')), "too long"));
}

}  // namespace
}  // namespace sbx
