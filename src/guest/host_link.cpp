#include "guest/host_link.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <csignal>

namespace sbx::vm {
namespace {

// A port reads as ended for as long as the monitor has not said that it is connected.
std::string read_from_port(int port, std::size_t count) {
  std::string bytes(count, '\0');
  for (std::span<char> rest = bytes; !rest.empty();) {
    rest = rest.subspan(read_up_to(port, rest));
    if (!rest.empty()) sleep_for(kMillisecond);
  }
  return bytes;
}

// A frame and a page of input both start with their length.
std::string read_counted(int port) {
  const auto length = decode<std::uint64_t>(read_from_port(port, sizeof(std::uint64_t)));
  if (length > kLargestFrame) fail("the host announced {} bytes", length);
  return read_from_port(port, length);
}

}  // namespace

Frame HostLink::receive() {
  frames_.feed(encode(read_counted(control_)));
  return frames_.next().value();  // NOLINT(bugprone-unchecked-optional-access): it is whole
}

Start HostLink::await_start() {
  for (;;) {
    const Frame frame = receive();
    if (frame.type == FrameType::kHeartbeat) from_host_ = to_host_ = Flow(frame.attempt_id);
    from_host_.admit(frame);
    if (frame.type == FrameType::kStart) return decode<Start>(frame.payload);
    if (frame.type != FrameType::kHeartbeat) fail("the host spoke out of turn");
    send(FrameType::kHeartbeat);
  }
}

void HostLink::send(FrameType type, std::string payload) {
  write_all(control_, to_host_.write(type, std::move(payload)), "to the host");
}

void HostLink::start_listener() {
  Pipe input = make_pipe();
  Pipe stop = make_pipe();
  Pipe tally = make_pipe();
  // With room for one page only, POLLOUT means that all of it was read.
  check(fcntl(input.write_end.get(), F_SETPIPE_SZ, kInputPage), "size the job's input");
  check(dup2(input.read_end.get(), STDIN_FILENO), "set up the job's input");
  listener_.emplace(0, [&] {
    tally_ = std::move(tally.write_end);
    listen(std::move(input), stop.read_end.get());
  });
  stop_ = std::move(stop.write_end);
  tally_ = std::move(tally.read_end);
}

void HostLink::listen(Pipe pipe, int stop) {
  std::uint64_t delivered = 0;
  for (bool page_is_out = false;;) {
    const int job = pipe.write_end.get();
    std::array<pollfd, 3> watched = {
        {{stop, POLLIN},
         {control_, POLLIN},
         page_is_out ? pollfd{job, POLLOUT} : pollfd{job < 0 ? -1 : input_, POLLIN}}};
    check(poll(watched.data(), watched.size(), -1), "wait");
    if (watched[0].revents != 0) break;
    if (watched[1].revents != 0) {
      const Frame frame = receive();
      from_host_.admit(frame);
      const bool cancels = frame.type == FrameType::kCancel;
      kill(getppid(), cancels ? decode<int>(frame.payload) : SIGTERM);
    }
    if (watched[2].revents == 0) continue;
    if (std::exchange(page_is_out, false)) {
      write_all(input_, "+", "to the host");
    } else if (const std::string page = read_counted(input_); page.empty()) {
      pipe.write_end.reset();
    } else {
      write_all(job, page, "the job's input");
      delivered += page.size();
      page_is_out = true;
    }
  }
  int unread = 0;
  check(ioctl(pipe.read_end.get(), FIONREAD, &unread), "measure the job's input");
  write_all(tally_.get(), encode(delivered - unread), "to init");
  _exit(0);
}

std::uint64_t HostLink::stop_listener() {
  write_all(stop_.get(), "-", "to the listener");
  std::string tally(sizeof(std::uint64_t), '\0');
  tally.resize(read_up_to(tally_.get(), tally));
  return decode<std::uint64_t>(tally);
}

}  // namespace sbx::vm
