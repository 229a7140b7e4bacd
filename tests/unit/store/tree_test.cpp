#include "../catch.hpp"
#include "../scratch_tree.hpp"
#include "base/sha256.hpp"
#include "protocol/tree_pack.hpp"
#include "store/tree_unpack.hpp"

namespace {

std::string tree_record(char kind, const std::string& name, const std::string& content = "") {
  return std::string{kind, static_cast<char>(name.size()), static_cast<char>(content.size())} +
         std::string(7, '\0') + name + content;
}

std::string tree_of(const std::string& records) {
  return "sbx.tree.v1\n" + records + tree_record('e', "");
}

sbx::TreeFacts unpack_into(const ScratchTree& scratch, const std::string& packed,
                           std::uint64_t max_size = 1U << 20U) {
  scratch.write("packed", packed);
  scratch.mkdir("tree");
  return sbx::unpack_tree(sbx::open_file(scratch.fd(), "packed", O_RDONLY).get(),
                          sbx::open_file(scratch.fd(), "tree", O_RDONLY).get(), max_size);
}

}  // namespace

TEST_CASE("a tree has one spelling") {
  const std::string packed =
      tree_of(tree_record('d', "a") + tree_record('x', "run", "#!") + tree_record('e', "") +
              tree_record('l', "b", "/etc") + tree_record('f', "\xC3\xA9", "text"));
  const ScratchTree scratch;
  const sbx::TreeFacts facts = unpack_into(scratch, packed);
  CHECK(facts.entries == 4);
  CHECK(facts.sha256 == sbx::sha256_of(packed));
  CHECK(scratch.read("tree/a/run") == "#!");

  std::string again;
  sbx::pack_tree(sbx::open_file(scratch.fd(), "tree", O_RDONLY).get(), {},
                 [&](std::string_view bytes) { again += bytes; });
  CHECK(again == packed);
}

TEST_CASE("a malformed tree is refused, and writes nothing outside") {
  std::string deep;
  for (std::size_t depth = 0; depth <= sbx::kDeepestTree; ++depth) {
    deep = tree_record('d', "a") + deep + tree_record('e', "");
  }
  for (const std::string& packed : {
           tree_of(tree_record('f', "../x")),
           tree_of(tree_record('d', "..") + tree_record('f', "x") + tree_record('e', "")),
           tree_of(tree_record('l', "a", "..") + tree_record('f', "a/x")),
           tree_of(tree_record('l', "a", "../x") + tree_record('f', "a")),
           tree_of(tree_record('f', "b") + tree_record('f', "a")),
           tree_of(tree_record('f', std::string("a\0b", 3))),
           tree_of(tree_record('l', "a", std::string("a\0b", 3))),
           tree_of(tree_record('f', "")),
           tree_of(tree_record('c', "device")),
           tree_of(tree_record('d', "open")),
           tree_of("") + "x",
           tree_of(deep),
           "sbx.tree.v2\n" + tree_record('e', ""),
       }) {
    const ScratchTree scratch;
    CAPTURE(sbx::escaped(packed));
    CHECK_THROWS_AS(unpack_into(scratch, packed), sbx::Failure);
    CHECK(scratch.list() == "packed tree");
  }
}

TEST_CASE("a tree's size is bounded") {
  const std::string packed = tree_of(tree_record('f', "a", "content"));
  CHECK(unpack_into(ScratchTree(), packed, packed.size()).bytes == packed.size());
  CHECK_THROWS_AS(unpack_into(ScratchTree(), packed, packed.size() - 1), sbx::Failure);
}
