#include "launcher/cgroup/systemd_scope.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

using namespace std::string_view_literals;

enum BusMessageType : char { kBusCall = 1, kBusReply = 2, kBusError = 3, kBusSignal = 4 };
enum BusHeaderField : char { kBusPath = 1, kBusInterface = 2, kBusMember = 3, kBusSignature = 8 };
constexpr char kBusByteOrder = std::endian::native == std::endian::little ? 'l' : 'B';

// D-Bus's wire format, in which every value is aligned to its size and a structure to 8.
class BusWriter {
 public:
  BusWriter& align(std::size_t size) {
    bytes_.append((size - bytes_.size() % size) % size, '\0');
    return *this;
  }
  BusWriter& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  BusWriter& byte(char value) { return raw({&value, 1}); }
  BusWriter& number(std::size_t value) {
    const auto bytes = std::bit_cast<std::array<char, 4>>(static_cast<std::uint32_t>(value));
    return align(4).raw({bytes.data(), bytes.size()});
  }
  BusWriter& text(std::string_view value) { return number(value.size()).raw(value).byte(0); }
  BusWriter& type(std::string_view signature) {
    return byte(static_cast<char>(signature.size())).raw(signature).byte(0);
  }
  BusWriter& structures(const BusWriter& items) {
    return number(items.bytes_.size()).align(8).raw(items.bytes_);
  }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

struct BusMethod {
  std::string_view object;
  std::string_view interface;
  std::string_view name;
  std::string_view signature;
};

std::string bus_call(const BusMethod& method, const BusWriter& arguments) {
  BusWriter fields;
  fields.align(8).byte(kBusPath).type("o").text(method.object);
  fields.align(8).byte(kBusInterface).type("s").text(method.interface);
  fields.align(8).byte(kBusMember).type("s").text(method.name);
  fields.align(8).byte(kBusSignature).type("g").type(method.signature);
  BusWriter message;
  message.byte(kBusByteOrder).byte(kBusCall).byte(/*flags*/ 0).byte(/*version*/ 1);
  message.number(arguments.bytes().size()).number(/*serial*/ 1).structures(fields);
  return message.align(8).raw(arguments.bytes()).bytes();
}

std::string scope_request(const std::string& unit, pid_t member) {
  BusWriter properties;
  properties.align(8).text("Description").type("s").text("sbx-exec sandbox");
  properties.align(8).text("PIDs").type("au").number(4).number(member);
  properties.align(8).text("Delegate").type("b").number(1);
  properties.align(8).text("CollectMode").type("s").text("inactive-or-failed");
  return bus_call({"/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
                   "StartTransientUnit", "ssa(sv)a(sa(sv))"},
                  BusWriter().text(unit).text("fail").structures(properties).structures({}));
}

struct BusMessage {
  char type;
  std::string fields;
  std::string body;
};

class BusConnection {
 public:
  BusConnection(const std::string& path, Nanoseconds deadline)
      : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
        deadline_(deadline) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    check(connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
          "connect to systemd at {}", escaped(path));
    // The kernel tells systemd who we are.
    send("\0AUTH EXTERNAL\r\nDATA\r\nBEGIN\r\n"sv);
    if (receive_line() != "DATA" || !receive_line().starts_with("OK ")) {
      fail("systemd does not accept this caller");
    }
  }

  void send(std::string_view bytes) {
    const ssize_t sent =
        check(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "write to systemd");
    if (sent != std::ssize(bytes)) fail("systemd did not take the whole request");
  }

  // Fails on an error reply.
  BusMessage receive_message() {
    const std::string header = receive(16);
    if (header[0] != kBusByteOrder) fail("systemd's answer is malformed");
    std::array<std::uint32_t, 4> words{};  // the second and the fourth are lengths
    std::memcpy(words.data(), header.data(), header.size());
    std::string fields = receive((std::size_t{words[3]} + 7) / 8 * 8);
    std::string body = receive(words[1]);
    if (header[1] == kBusError) {
      const char* reason = body.size() > 4 ? &body[4] : "";  // after its length
      fail("systemd refused: {}", escaped(reason));
    }
    return {header[1], std::move(fields), std::move(body)};
  }

 private:
  std::string receive_line() {
    std::string line;
    while (!line.ends_with("\r\n") && line.size() < 256) line += receive(1);
    return line.substr(0, line.size() - 2);
  }

  std::string receive(std::size_t count) {
    if (count > 1U << 20U) fail("systemd's answer is too long");
    while (pending_.size() < count) {
      if (now() > deadline_ || !wait_readable(socket_.get(), deadline_)) {
        fail("systemd did not answer in time");
      }
      std::array<char, 4096> buffer{};
      const ssize_t length =
          check(recv(socket_.get(), buffer.data(), buffer.size(), 0), "read from systemd");
      if (length == 0) fail("systemd closed the connection");
      pending_.append(buffer.data(), length);
    }
    std::string bytes = pending_.substr(0, count);
    pending_.erase(0, count);
    return bytes;
  }

  Fd socket_;
  Nanoseconds deadline_;
  std::string pending_;
};

}  // namespace

std::optional<std::string> systemd_socket() {
  const char* runtime = geteuid() == 0 ? "/run" : std::getenv("XDG_RUNTIME_DIR");
  if (runtime == nullptr) return std::nullopt;
  std::string path = formatted("{}/systemd/private", runtime);
  // `su` keeps the variable of the user who ran it.
  const auto status = try_status(AT_FDCWD, path);
  if (!status || !S_ISSOCK(status->st_mode) || status->st_uid != geteuid()) return std::nullopt;
  return path;
}

bool own_unit_is_delegated(const std::string& socket, const std::string& cgroup,
                           Nanoseconds deadline) {
  // Scopes hold no further units, so any in the path is ours.
  const bool scope = (cgroup + "/").find(".scope/") != std::string::npos;
  const std::string interface =
      formatted("org.freedesktop.systemd1.{}", scope ? "Scope" : "Service");
  BusConnection systemd(socket, deadline);
  systemd.send(bus_call(
      {"/org/freedesktop/systemd1/unit/self", "org.freedesktop.DBus.Properties", "Get", "ss"},
      BusWriter().text(interface).text("Delegate")));
  for (;;) {
    const BusMessage message = systemd.receive_message();
    if (message.type == kBusReply) return message.body == BusWriter().type("b").number(1).bytes();
  }
}

void start_systemd_scope(const std::string& socket, const std::string& unit, pid_t member,
                         Nanoseconds deadline) {
  BusConnection systemd(socket, deadline);
  systemd.send(scope_request(unit, member));
  // The reply says only that a job is queued. The end of every job is announced to every client.
  for (;;) {
    const auto [type, fields, body] = systemd.receive_message();
    if (type == kBusSignal && fields.find("JobRemoved") != std::string::npos &&
        body.find(unit) != std::string::npos) {
      return;
    }
  }
}

}  // namespace sbx
