// sbx-exec image ...
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/store_verbs.hpp"

namespace sbx {
namespace {

// Returns the path of the copy.
std::string save_standard_input(const WorkDirectory& work, std::uint64_t max_size) {
  if (isatty(STDIN_FILENO) == 1) fail("pipe a tar archive into `image import -`");
  const Fd copy = open_file(work.get(), "archive", O_WRONLY | O_CREAT | O_EXCL, 0600);
  std::string piece(1U << 20U, '\0');
  std::uint64_t total = 0;
  while (const std::size_t size = read_up_to(STDIN_FILENO, piece)) {
    total += size;
    if (total > max_size) fail("the archive is over {}; raise --max-size", format_size(max_size));
    write_all(copy.get(), {piece.data(), size}, "a copy of the archive");
  }
  return work.path() + "/archive";
}

int import_image(ObjectKind kind, const std::vector<std::string>& arguments) {
  PreparationRequest request;
  const std::string source =
      parse_options(arguments, request.options({}), "image import DIR|TAR|- [OPTION]...", 1, 1)[0];
  return prepare_and_print(kind, request, [&](const WorkDirectory& work) {
    return image_recipe(source == "-" ? save_standard_input(work, parse_size(request.max_size))
                                      : source);
  });
}

}  // namespace

int image_command(const std::vector<std::string>& arguments) {
  return run_store_verb(ObjectKind::kImage, arguments, {{"import", import_image}});
}

}  // namespace sbx
