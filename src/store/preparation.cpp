#include "store/preparation.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/hooks.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "launcher/attempt.hpp"
#include "store/seal.hpp"
#include "store/store_files.hpp"

namespace sbx {
namespace {

constexpr const char* kDraftObject = "object";

// The installer only selects among the checked archives. It cannot add to them.
std::vector<Package> installed_packages(const Recipe& recipe, const WorkDirectory& work) {
  const std::string list = try_read_file(work.get(), kChosenList).value_or("");
  const std::vector<std::string_view> chosen = split(list, '\n');
  std::vector<Package> packages;
  for (const auto& [file, package] : recipe.archives) {
    if (!recipe.chooses || std::ranges::count(chosen, file.input.name) > 0) {
      packages.push_back(package);
    }
  }
  return packages;
}

void require_root_filesystem(int tree) {
  for (const char* name : {"usr", "bin"}) {
    if (try_status(tree, name, AT_SYMLINK_NOFOLLOW)) return;
  }
  fail(
      "it has no /usr or /bin that every user may read; give the root itself, as `tar -C ROOT -cf "
      "root.tar .` or `docker export` writes it");
}

// Returns its reference.
std::string draft_object(const Recipe& recipe, const WorkDirectory& work, std::uint64_t max_size) {
  const Fd object = open_store_directory(work.get(), kDraftObject);
  const Fd tree = open_store_directory(object.get(), kTreeDirectory);
  Manifest manifest = recipe.manifest;
  hooks::reach("store.unpack");
  manifest.tree =
      unpack_tree(open_file(work.get(), kPackedTree, O_RDONLY).get(), tree.get(), max_size);
  manifest.packages = installed_packages(recipe, work);
  if (manifest.kind == ObjectKind::kImage) require_root_filesystem(tree.get());

  hooks::reach("store.seal");
  const std::string text = manifest_text(manifest);
  replace_file(object.get(), kManifestFile, text);
  replace_file(object.get(), kSealFile, seal_of(tree.get()));
  return "sha256:" + sha256_of(text);
}

}  // namespace

StoredObject prepare(const Store& store, const PreparationOptions& options,
                     const std::function<Recipe(const WorkDirectory&)>& write_recipe) {
  const std::string id = new_attempt_id();
  try {
    const WorkDirectory work = store.begin_work();
    const Recipe recipe = write_recipe(work);
    run_installer(recipe, options, work, id);
    const std::string reference = draft_object(recipe, work, options.max_size);
    store.refuse_if_revoked(reference);
    store.record(id, "preparation", {{"outcome", std::string("STORED")}, {"reference", reference}});
    return store.publish(work, kDraftObject, reference);
  } catch (const Failure& failure) {
    std::string reason = failure.what();
    try {
      store.record(id, "preparation",
                   {{"outcome", std::string("QUARANTINED")}, {"reason", reason}});
    } catch (const Failure& second) {
      reason += formatted("; then: {}", second.what());
    }
    fail("QUARANTINED, no {} was stored: {}", name_of(store.kind()), reason);
  }
}

}  // namespace sbx
