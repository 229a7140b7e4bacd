#include <sys/mman.h>

#include "base/files.hpp"
#include "protocol/tree_pack.hpp"
#include "store/store_files.hpp"
#include "store/tree_unpack.hpp"
#include "target.hpp"

void fuzz(std::string_view input) {
  std::string parent = "/dev/shm/sbx-fuzz-XXXXXX";
  require(mkdtemp(parent.data()) != nullptr, "there is a directory to unpack in");
  const sbx::Fd around = sbx::open_file(AT_FDCWD, parent, O_RDONLY);
  const sbx::Fd tree = sbx::open_store_directory(around.get(), "tree");
  const sbx::Fd packed(memfd_create("packed", 0));
  sbx::write_all(packed.get(), input, "the input");
  lseek(packed.get(), 0, SEEK_SET);

  if (succeeds([&] { sbx::unpack_tree(packed.get(), tree.get(), 1U << 16U); })) {
    std::string again;
    sbx::pack_tree(tree.get(), {}, [&](std::string_view bytes) { again += bytes; });
    require(again == input, "a tree has one spelling");
  }
  require(sbx::list_directory(around.get()).size() == 1, "nothing is written beside the tree");
  require(sbx::remove_tree(around.get(), "tree") && rmdir(parent.c_str()) == 0,
          "whatever was unpacked can be removed");
}
