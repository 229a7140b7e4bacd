// What `bundle` and `image` have in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/options.hpp"
#include "store/preparation.hpp"

namespace sbx {

// The options of `bundle build` and `image import`.
struct PreparationRequest {
  std::string name;
  std::string max_size = "2GiB";
  std::vector<std::string> settings;
  bool json = false;

  // `own`, and those above.
  std::vector<Option> options(std::vector<Option> own);
};

// Prints the reference.
int prepare_and_print(ObjectKind kind, const PreparationRequest& request,
                      const std::function<Recipe(const WorkDirectory&)>& write_recipe);

struct StoreVerb {
  std::string name;
  int (*run)(ObjectKind kind, const std::vector<std::string>& arguments);
};

// Runs the verb that `arguments` start with: one of `own`, or a common one.
int run_store_verb(ObjectKind kind, const std::vector<std::string>& arguments,
                   std::vector<StoreVerb> own);

}  // namespace sbx
