#include "store/seal.hpp"

#include <array>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "protocol/fields.hpp"

namespace sbx {
namespace {

constexpr std::string_view kSealVersion = "sbx.seal.v1";

// Without the device's number, which may differ after a reboot.
std::array<std::int64_t, 5> sealed_metadata(const FileStatus& status) {
  return {static_cast<std::int64_t>(status.st_ino), status.st_mode, status.st_size,
          to_nanoseconds(status.st_mtim), to_nanoseconds(status.st_ctim)};
}

// Parents come first, so a link in a directory's place is noticed before it could be followed.
void seal_entry(int tree, const std::string& path, FieldWriter& seal) {
  const auto status = try_status(tree, path, AT_SYMLINK_NOFOLLOW);
  if (!status) fail_step("examine " + escaped(path), errno);
  seal.text(path);
  for (const std::int64_t value : sealed_metadata(*status)) seal.number(value);
  if (!S_ISDIR(status->st_mode)) return;
  const auto entries = list_directory(open_file(tree, path, O_RDONLY | O_DIRECTORY).get());
  const std::string prefix = path == "." ? "" : path + "/";
  for (const DirectoryEntry& entry : entries) seal_entry(tree, prefix + entry.name, seal);
}

}  // namespace

std::string seal_of(int tree) {
  FieldWriter seal;
  seal.text(kSealVersion);
  seal_entry(tree, ".", seal);
  return seal.text("").bytes();
}

std::optional<std::string> first_change(int tree, std::string_view seal) {
  FieldReader sealed(seal);
  if (sealed.text() != kSealVersion) fail("its seal is of an unknown version");
  for (std::string path = sealed.text(); !path.empty(); path = sealed.text()) {
    const auto status = try_status(tree, path, AT_SYMLINK_NOFOLLOW);
    if (!status) return path;
    for (const std::uint64_t value : sealed_metadata(*status)) {
      if (sealed.number() != value) return path;
    }
  }
  sealed.expect_end();
  return std::nullopt;
}

}  // namespace sbx
