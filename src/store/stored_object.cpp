#include "store/stored_object.hpp"

#include <utility>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "protocol/tree_pack.hpp"
#include "store/seal.hpp"

namespace sbx {
namespace {

// In one read: a seal is large, and a launch waits for it.
std::string whole_file_or_nothing(int directory, const std::string& name) {
  const Fd file = try_open_beneath(directory, name, O_RDONLY | O_NONBLOCK);
  if (!file) return "";
  std::string content(status_of(file.get()).st_size, '\0');
  content.resize(read_up_to(file.get(), content));
  return content;
}

}  // namespace

StoredObject::StoredObject(ObjectKind kind, std::string reference, std::string path, Fd directory)
    : kind_(kind),
      reference_(std::move(reference)),
      path_(std::move(path)),
      directory_(std::move(directory)) {}

std::string StoredObject::title() const { return formatted("{} {}", name_of(kind_), reference_); }

void StoredObject::refuse_as_changed(const std::string& what) const {
  fail("{} changed after it was stored ({}); {} it again to repair it", title(), what,
       kind_ == ObjectKind::kBundle ? "build" : "import");
}

Fd StoredObject::open_tree() const {
  Fd tree = try_open_beneath(directory(), kTreeDirectory, O_RDONLY | O_DIRECTORY);
  if (!tree) refuse_as_changed("its files are gone");
  return tree;
}

std::string StoredObject::manifest_bytes() const {
  std::string bytes = whole_file_or_nothing(directory(), kManifestFile);
  if ("sha256:" + sha256_of(bytes) != reference_) refuse_as_changed("its manifest");
  return bytes;
}

Manifest StoredObject::manifest() const { return parse_manifest(manifest_bytes()); }

void StoredObject::check_metadata() const {
  const Fd tree = open_tree();
  std::optional<std::string> path;
  try {
    path = first_change(tree.get(), whole_file_or_nothing(directory(), kSealFile));
  } catch (const Failure&) {
    refuse_as_changed("its seal");
  }
  if (path) refuse_as_changed(*path == "." ? "its top directory" : escaped(*path));
}

void StoredObject::check_content() const {
  Sha256 digest;
  const auto special =
      pack_tree(open_tree().get(), {}, [&](std::string_view bytes) { digest.add(bytes); });
  if (!special.empty()) refuse_as_changed(escaped(special.front()));
  if (digest.finish() != manifest().tree.sha256) refuse_as_changed("the content of its files");
}

std::vector<std::string> StoredObject::signatures() const {
  const Fd folder = try_open_beneath(directory(), kSignatureDirectory, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> signatures;
  for (const DirectoryEntry& entry : try_list_directory(folder.get())) {
    if (entry.name.starts_with('.')) continue;
    signatures.push_back(whole_file_or_nothing(folder.get(), entry.name));
  }
  return signatures;
}

}  // namespace sbx
