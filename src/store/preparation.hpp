// From a recipe to a stored object. The installer runs as an ordinary job, and what it made comes
// back through the export gate as one packed tree.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "store/recipes/recipe.hpp"
#include "store/store.hpp"

namespace sbx {

struct PreparationOptions {
  std::uint64_t max_size = 0;
  std::vector<std::string> settings;  // --set, for the installer's job
};

// The installer's job was cancelled. Die of the signal once everything is cleaned up.
struct PreparationCancelled {
  int signal;
};

// Whatever fails, writing the recipe included, is audited as a quarantined preparation and leaves
// nothing in the store.
StoredObject prepare(const Store& store, const PreparationOptions& options,
                     const std::function<Recipe(const WorkDirectory&)>& write_recipe);

// The installer's job alone. It delivers kPackedTree to `work`.
void run_installer(const Recipe& recipe, const PreparationOptions& options,
                   const WorkDirectory& work, const std::string& attempt_id);

}  // namespace sbx
