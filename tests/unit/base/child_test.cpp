#include "base/process/child.hpp"

#include <csignal>
#include <thread>

#include "../catch.hpp"
#include "base/format.hpp"

using namespace sbx;

namespace {

ChildProgram shell(const std::string& script) { return {.command = {"/bin/sh", "-c", script}}; }

}  // namespace

TEST_CASE("a child's exit is told from its death by a signal") {
  TiedChild exited(shell("exit 137"));
  TiedChild killed(shell("kill -KILL $$"));
  CHECK(exited.wait() == 137);
  CHECK(exited.fatal_signal() == 0);
  CHECK(killed.wait() == 137);
  CHECK(killed.fatal_signal() == SIGKILL);
}

TEST_CASE("a program that cannot start is a failure with its cause") {
  CHECK(failure_of([] { const TiedChild child(ChildProgram{.command = {"/nowhere"}}); }) ==
        "cannot start /nowhere: No such file or directory");
}

TEST_CASE("a program gets the descriptor that is passed, and no other") {
  const Fd passed = new_memory_file("passed");
  const Fd withheld = new_memory_file("withheld");
  ChildProgram program = shell(
      formatted("[ -e /proc/$$/fd/{} ] && [ ! -e /proc/$$/fd/{} ]", passed.get(), withheld.get()));
  CHECK(TiedChild(program).wait() == 1);
  program.passed = passed.get();
  CHECK(TiedChild(program).wait() == 0);
}

TEST_CASE("a tied child outlives its thread, but not its object") {
  std::optional<TiedChild> child;
  std::thread([&] { child.emplace(shell("exec sleep 30")); }).join();
  const Fd watched(dup(child->pidfd()));
  CHECK_FALSE(wait_readable(watched.get(), now() + 50 * kMillisecond));
  child.reset();
  CHECK(wait_readable(watched.get(), 0));
}

TEST_CASE("a tied child does not outlive a parent that is killed") {
  Pipe output = make_pipe();
  const TiedChild parent([&] {
    ChildProgram program = shell("echo; exec sleep 30");
    program.streams[1] = output.write_end.get();
    TiedChild(program).wait();
  });
  output.write_end.reset();
  std::string line(1, '\0');
  REQUIRE(read_up_to(output.read_end.get(), line) == 1);
  CHECK_FALSE(wait_readable(output.read_end.get(), now() + 50 * kMillisecond));
  parent.send(SIGKILL);
  CHECK(wait_readable(output.read_end.get(), now() + 10 * kSecond));  // its last writer has gone
}
