#include "catch.hpp"
#include "launcher/cgroup/files.hpp"

TEST_CASE("a version 2 cgroup is found below its mount") {
  const sbx::CgroupPaths paths("0::/user.slice/a.scope\n",
                               "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  CHECK(paths.directory("") == "/sys/fs/cgroup/user.slice/a.scope");
  CHECK_FALSE(paths.directory("memory"));
}

TEST_CASE("version 1 controllers may share a hierarchy, of which a container sees only its part") {
  const sbx::CgroupPaths paths(
      "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n1:memory:/other\n",
      "31 1 0:27 /docker/abc /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
      "32 1 0:28 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
  CHECK(paths.directory("cpu") == "/sys/fs/cgroup/cpu,cpuacct");
  CHECK(paths.directory("cpuacct") == "/sys/fs/cgroup/cpu,cpuacct");
  CHECK_FALSE(paths.directory("memory"));
}

TEST_CASE("a cgroup outside our cgroup namespace is not ours") {
  CHECK_FALSE(
      sbx::CgroupPaths("0::/../x\n", "30 1 0:26 / /c rw - cgroup2 none rw\n").directory(""));
}
