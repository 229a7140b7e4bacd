// Whatever a guest writes to its output volume, the exporter refuses it or sees a tree: every entry
// that it lists exists, no name leads out of its directory, and every file that opens is whole.
#include <sys/mman.h>

#include "exporter/walks/volume_tree.hpp"
#include "target.hpp"

namespace {

void walk(sbx::Tree& tree, const std::string& directory) {
  for (const auto& [name, type] :
       tree.list(directory, SIZE_MAX).value_or(std::vector<sbx::DirectoryEntry>{})) {
    require(!name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos &&
                name.find('\0') == std::string::npos,
            "a name is one component");
    const std::string path = directory == "." ? name : directory + "/" + name;
    const auto status = tree.status(path);
    require(status || errno == EACCES, "what is listed exists");
    if (status && S_ISDIR(status->st_mode)) walk(tree, path);
    if (const int file = tree.open(path); file >= 0) {
      std::string content(tree.status_of_opened().st_size, '\0');
      require(sbx::read_up_to(file, content) == content.size(), "a file lies inside the volume");
    }
  }
}

}  // namespace

void fuzz(std::string_view input) {
  const sbx::Fd volume(memfd_create("volume", MFD_CLOEXEC));
  sbx::write_all(volume.get(), input, "the volume");
  std::optional<sbx::vm::VolumeTree> tree;
  if (succeeds([&] { tree.emplace(volume.get()); })) walk(*tree, ".");
}
