#include "store/seal.hpp"

#include <array>
#include <cstring>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

// Then one record for each entry, parents first: its metadata, its name and a NUL. A directory's
// entries are followed by a record without a name. It never leaves this machine.
constexpr std::string_view kSealMagic = "sbx.seal.v1\n";

// Without the device's number, which may differ after a reboot.
using SealedMetadata = std::array<std::int64_t, 5>;

SealedMetadata sealed_metadata(const FileStatus& status) {
  return {static_cast<std::int64_t>(status.st_ino), status.st_mode, status.st_size,
          to_nanoseconds(status.st_mtim), to_nanoseconds(status.st_ctim)};
}

void append_to_seal(std::string& seal, const SealedMetadata& metadata, const std::string& name) {
  seal.append(reinterpret_cast<const char*>(metadata.data()), sizeof metadata);
  seal.append(name).push_back('\0');
}

void seal_entry(int parent, const std::string& name, std::string& seal) {
  const auto status = try_status(parent, name, AT_SYMLINK_NOFOLLOW);
  if (!status) fail_step("examine " + escaped(name), errno);
  append_to_seal(seal, sealed_metadata(*status), name);
  if (!S_ISDIR(status->st_mode)) return;
  const Fd directory = open_file(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  for (const DirectoryEntry& entry : list_directory(directory.get())) {
    seal_entry(directory.get(), entry.name, seal);
  }
  append_to_seal(seal, {}, "");
}

// Every launch waits for this, so it allocates nothing and looks up one name at a time.
class SealChecker {
 public:
  explicit SealChecker(std::string_view records) : rest_(records) {}

  std::optional<std::string> first_change_in(int directory) {
    while (take_record()) {
      const char* name = name_;
      FileStatus status{};
      if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
          sealed_metadata(status) != metadata_) {
        return name;
      }
      if (!S_ISDIR(status.st_mode)) continue;
      const Fd below(openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
      if (const auto path = first_change_in(below.get())) return formatted("{}/{}", name, *path);
    }
    return std::nullopt;
  }

 private:
  // False at the end of a directory.
  bool take_record() {
    const std::size_t end = rest_.find('\0', sizeof metadata_);
    if (end == std::string_view::npos) fail("the seal is cut off");
    std::memcpy(metadata_.data(), rest_.data(), sizeof metadata_);
    name_ = &rest_[sizeof metadata_];
    rest_.remove_prefix(end + 1);
    return *name_ != '\0';
  }

  std::string_view rest_;
  SealedMetadata metadata_{};
  const char* name_ = "";
};

}  // namespace

std::string seal_of(int tree) {
  std::string seal(kSealMagic);
  seal_entry(tree, ".", seal);
  append_to_seal(seal, {}, "");
  return seal;
}

std::optional<std::string> first_change(int tree, std::string_view seal) {
  if (!seal.starts_with(kSealMagic)) fail("the seal is of an unknown version");
  return SealChecker(seal.substr(kSealMagic.size())).first_change_in(tree);
}

}  // namespace sbx
