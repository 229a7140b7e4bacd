#include "packer/entry.hpp"

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/options.hpp"
#include "base/process/child.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "protocol/tree_pack.hpp"

namespace sbx {
namespace {

void set_up_project() {
  check(chdir("/scratch"), "enter /scratch");
  make_directories(AT_FDCWD, "tree", 0755);
  const Fd project = try_open(AT_FDCWD, "/in/project", O_RDONLY | O_DIRECTORY);
  for (const auto& [name, type] : try_list_directory(project.get())) {
    check(symlink(("/in/project/" + name).c_str(), name.c_str()), "link {}", name);
  }
}

void mention_left_out(std::vector<std::string> paths) {
  constexpr std::size_t kShown = 3;
  const std::size_t count = paths.size();
  if (count == 0) return;
  if (count > kShown) paths.resize(kShown);
  tell(formatted("left out {} private or special {}: {}{}", count, count == 1 ? "file" : "files",
                 escaped(join(paths, ", ")), count > kShown ? ", ..." : ""));
}

}  // namespace

int packer_main(const std::vector<std::string>& arguments) {
  PackRules rules;
  std::string max_size;
  const std::vector<std::string> words =
      parse_options(arguments,
                    {{"--max-size", &max_size},
                     {"--only-public", &rules.only_public},
                     {"--except", &rules.except}},
                    "__pack --max-size SIZE -- TREE [INSTALLER]...", 1, SIZE_MAX);
  rules.max_size = parse_size(max_size);
  const Fd packed = open_file(AT_FDCWD, kPackedTree, O_WRONLY | O_CREAT | O_EXCL, 0600);

  if (words.size() > 1) {
    set_up_project();
    // npm prints a summary there, whatever its log level.
    check(dup2(open_file(AT_FDCWD, "/dev/null", O_WRONLY).get(), STDOUT_FILENO), "close stdout");
    TiedChild installer(ChildProgram{.command = {words.begin() + 1, words.end()}});
    if (installer.wait() != 0) return 1;
  }
  const Fd tree = open_file(AT_FDCWD, words[0], O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  mention_left_out(pack_tree(tree.get(), rules, [&](std::string_view bytes) {
    write_all(packed.get(), bytes, kPackedTree);
  }));
  return 0;
}

}  // namespace sbx
