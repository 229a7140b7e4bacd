#include "launcher/export/delivery.hpp"

#include <sys/mman.h>

#include <map>

#include "../catch.hpp"
#include "../scratch_tree.hpp"
#include "state/temporaries.hpp"

using namespace sbx;

namespace {

struct DeliveryFixture {
  ScratchTree tree;
  Plan plan{.export_rules = {.allow = {"**"}}, .destination = tree.path("out")};
  std::vector<std::string> announced;
  std::function<void()> when_announced = [] {};

  // The failure's message, or "".
  std::string send(const std::map<std::string, std::string>& files) {
    const Fd spool(memfd_create("spool", MFD_CLOEXEC));
    std::vector<Artifact> artifacts;
    for (const auto& [path, content] : files) {
      const auto offset = static_cast<std::uint64_t>(status_of(spool.get()).st_size);
      artifacts.push_back({.path = path, .length = content.size(), .spool_offset = offset});
      write_all(spool.get(), content, "the spool");
    }
    return failure_of([&] {
      deliver(plan, artifacts, spool.get(), "id", [&](const std::vector<std::string>& directories) {
        announced = directories;
        when_announced();
      });
    });
  }

  std::string early_objection() {
    return failure_of([&] { check_destination(plan); });
  }

  [[nodiscard]] FileStatus status(const std::string& name) const {
    return status_of(open_file(tree.fd(), name, O_PATH | O_NOFOLLOW).get());
  }
};

}  // namespace

TEST_CASE_METHOD(DeliveryFixture, "directories are announced first, and made only for a file") {
  plan.destination = tree.path("new/./out/");
  CHECK(early_objection().empty());
  CHECK(send({}).empty());
  when_announced = [&] { CHECK(tree.list().empty()); };
  const std::string large(5U << 20U, 'x');
  CHECK(send({{"a", ""}, {"b/c", large + "y"}, {"b/d", "z"}}).empty());
  CHECK(announced == std::vector{tree.path("new/out"), tree.path("new/out/b")});
  CHECK(tree.list("new/out") == "a b");
  CHECK((tree.read("new/out/b/c") == large + "y"));
  CHECK(tree.read("new/out/b/d") == "z");
}

TEST_CASE_METHOD(DeliveryFixture, "an earlier file is replaced, not rewritten") {
  tree.write("out/a", "old");
  REQUIRE(chmod(tree.path("out/a").c_str(), 0755) == 0);
  const Fd reader = open_file(tree.fd(), "out/a", O_RDONLY);
  CHECK(send({{"a", "new"}}).empty());
  CHECK(try_reread(reader.get()) == "old");
  CHECK(tree.read("out/a") == "new");
  CHECK((status("out/a").st_mode & 0111U) == 0);
  CHECK(tree.list("out") == "a");
}

TEST_CASE_METHOD(DeliveryFixture, "links are followed up to the destination, and never below it") {
  tree.write("elsewhere/kept", "kept");
  tree.mkdir("real");
  tree.link("out", "real");
  tree.link("real/file", "../elsewhere/kept");
  tree.link("real/directory", "../elsewhere");
  CHECK(send({{"file", "new"}}).empty());
  CHECK(S_ISREG(status("real/file").st_mode));
  CHECK(contains(send({{"a", "1"}, {"directory/kept", "new"}}), "out/directory is a link"));
  when_announced = [&] { tree.link("real/late", "../elsewhere"); };
  CHECK_FALSE(send({{"a", "1"}, {"late/kept", "new"}}).empty());
  CHECK(tree.read("elsewhere/kept") == "kept");
  CHECK(tree.list("real") == "directory file late");
}

TEST_CASE_METHOD(DeliveryFixture, "one blocked target keeps every file from being delivered") {
  tree.write("out/a", "old");
  tree.mkdir("out/directory");
  REQUIRE(mkfifo(tree.path("out/fifo").c_str(), 0644) == 0);
  CHECK(contains(send({{"a", "new"}, {"directory", ""}}), "a directory is in the way"));
  CHECK(contains(send({{"a", "new"}, {"fifo", ""}}), "a special file is in the way"));
  CHECK(contains(send({{"0", ""}, {"a/b", ""}}), "Not a directory"));
  when_announced = [&] { tree.write("out/z"); };
  CHECK(contains(send({{"a", "new"}, {"made/below/b", ""}, {"z/c", ""}}), "--out"));
  CHECK(tree.read("out/a") == "old");
  CHECK(tree.list("out") == "a directory fifo z");
}

TEST_CASE_METHOD(DeliveryFixture, "neither the profile nor an input is replaced") {
  tree.write("out/p.toml", "profile");
  tree.write("out/in.csv", "input");
  tree.link("out/alias.csv", "in.csv");
  plan.protected_paths = {{ProtectedPath::Role::kProfile, tree.path("out/p.toml")}};
  plan.inputs = {{.name = "in.csv",
                  .source = tree.path("out/in.csv"),
                  .device = status("out/in.csv").st_dev,
                  .inode = status("out/in.csv").st_ino}};
  CHECK(contains(send({{"p.toml", ""}}), "would replace the profile"));
  CHECK(contains(send({{"in.csv", ""}}), "would replace an input"));
  CHECK(contains(send({{"alias.csv", ""}}), "would replace an input"));
  tree.write("saved", "edited meanwhile");
  REQUIRE(renameat(tree.fd(), "saved", tree.fd(), "out/in.csv") == 0);
  CHECK(contains(send({{"in.csv", ""}}), "would replace an input"));

  plan.export_rules.allow = {"in.csv"};
  CHECK(contains(send({{"in.csv", ""}}), "has changed since the run began"));
  const FileStatus edited = status("out/in.csv");
  Input& input = plan.inputs.front();
  input.inode = edited.st_ino;
  input.size = edited.st_size;
  input.modified = to_nanoseconds(edited.st_mtim);
  input.changed = to_nanoseconds(edited.st_ctim);
  CHECK(send({{"in.csv", "next result"}}).empty());
  CHECK(tree.read("out/in.csv") == "next result");
}

TEST_CASE_METHOD(DeliveryFixture, "an unusable destination is noticed beforehand") {
  tree.write("file");
  tree.link("dangling", "nowhere");
  for (const std::string& unusable : {tree.path("file"), tree.path("file/below"),
                                      tree.path("dangling"), std::string("/proc/sbx-absent")}) {
    plan.destination = unusable;
    CHECK(contains(early_objection(), "choose another directory with --out"));
  }
  plan.export_rules.allow.clear();
  CHECK(early_objection().empty());
}

TEST_CASE("only one attempt's temporaries are removed") {
  const ScratchTree tree;
  for (const char* name : {"d/.sbx-id-0", "d/.sbx-id-12", "d/.sbx-id-2-0", "d/.sbx-id-0.csv",
                           "d/.sbx-other-0", "d/sub/.sbx-id-0"}) {
    tree.write(name);
  }
  tree.link("link", "d");
  CHECK(remove_temporaries(tree.path("link"), "id"));
  CHECK(tree.read("d/.sbx-id-0").empty());
  CHECK(remove_temporaries(tree.path("d"), "id"));
  CHECK(tree.list("d") == ".sbx-id-0.csv .sbx-id-2-0 .sbx-other-0 sub");
  CHECK(tree.list("d/sub") == ".sbx-id-0");
  CHECK(remove_temporaries(tree.path("absent"), "id"));
  tree.mkdir("d/.sbx-id-1");
  CHECK_FALSE(remove_temporaries(tree.path("d"), "id"));
}
