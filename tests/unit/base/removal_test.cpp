#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "../catch.hpp"
#include "../scratch_tree.hpp"
#include "base/files.hpp"
#include "base/process/child.hpp"

using namespace sbx;

TEST_CASE("a tree is removed, and nothing that its links lead to") {
  const ScratchTree scratch;
  scratch.write("kept/file", "content");
  scratch.write("tree/a/b/file");
  scratch.mkdir("tree/empty");
  scratch.link("tree/a/to_directory", scratch.path("kept"));
  scratch.link("tree/to_file", "../kept/file");
  scratch.link("link", "kept");
  REQUIRE(scratch.read("tree/a/to_directory/file") == "content");
  for (const char* name : {"tree", "link", "absent"}) CHECK(remove_tree(scratch.fd(), name));
  CHECK(scratch.list() == "kept");
  CHECK(scratch.read("kept/file") == "content");
}

TEST_CASE("no mode keeps a directory from its owner's removal") {
  const ScratchTree scratch;
  REQUIRE(fchmod(scratch.fd(), 0777) == 0);
  TiedChild owner([&] {
    if (geteuid() == 0) check(setresuid(65534, 65534, 65534), "give up root");
    scratch.write("tree/closed/read_only/file");
    check(fchmodat(scratch.fd(), "tree/closed/read_only", 0500, 0), "chmod");
    for (const char* name : {"tree/closed", "tree"}) {
      check(fchmodat(scratch.fd(), name, 0, 0), "chmod");
    }
    if (try_open(scratch.fd(), "tree", O_RDONLY)) fail("modes do not bind this user");
    if (!remove_tree(scratch.fd(), "tree")) fail("the tree is left");
  });
  CHECK(owner.wait() == 0);
  CHECK(scratch.list().empty());
}

TEST_CASE("depth costs a removal neither descriptors nor stack") {
  const ScratchTree scratch;
  Fd level(dup(scratch.fd()));
  for (int depth = 0; depth < 5000; ++depth) {
    make_directories(level.get(), "d", 0700);
    level = open_file(level.get(), "d", O_PATH);
  }
  level.reset();
  TiedChild remover([&] {
    constexpr rlimit kDescriptors{32, 32};
    constexpr rlimit kStack{256 << 10, 256 << 10};
    check(setrlimit(RLIMIT_NOFILE, &kDescriptors), "limit descriptors");
    check(setrlimit(RLIMIT_STACK, &kStack), "limit the stack");
    if (!remove_tree(scratch.fd(), "d")) fail("the tree is left");
  });
  CHECK(remover.wait() == 0);
  CHECK(scratch.list().empty());
}

TEST_CASE("a removal enters no mount, not even one of the same file system") {
  constexpr int kCannotMount = 77;
  const ScratchTree scratch;
  scratch.write("kept/file", "content");
  scratch.write("tree/file");
  scratch.mkdir("tree/mount");
  Child remover(CLONE_NEWUSER | CLONE_NEWNS, [&] {
    const std::string target = scratch.path("tree/mount");
    if (mount(scratch.path("kept").c_str(), target.c_str(), "", MS_BIND, "") < 0)
      _exit(kCannotMount);
    const Fd top = open_file(AT_FDCWD, scratch.path(""), O_PATH);  // in this mount namespace
    const bool mounted = try_status(top.get(), "tree/mount/file").has_value();
    _exit(mounted && !remove_tree(top.get(), "tree") ? 0 : 1);
  });
  const std::optional<int> status = remover.reap(now() + 60 * kSecond);
  if (status == kCannotMount) {
    WARN("this host lets no user namespace mount");
    return;
  }
  CHECK(status == 0);
  CHECK(scratch.list("tree") == "mount");
  CHECK(scratch.read("kept/file") == "content");
}
