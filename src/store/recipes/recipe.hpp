// How one bundle or image is made: what the sandbox gets, and what it runs there. Writing a recipe
// checks every hash, and opens no archive.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocol/plan.hpp"
#include "store/manifest.hpp"
#include "store/recipes/digests.hpp"

namespace sbx {

struct Recipe {
  Manifest manifest;  // without the tree and the packages

  struct Archive {
    HashedFile file;
    Package package;
  };
  std::vector<Archive> archives;             // the sandbox must get exactly these bytes
  std::vector<Input> inputs;                 // further files for /in
  std::map<std::string, std::string> files;  // name -> content; they appear in /scratch
  std::vector<RootEntry> mounts;

  std::vector<std::string> installer;  // runs in /scratch; may be empty
  std::string tree;                    // where the result is then
  std::vector<std::string> pack_options;
  // The installer passes over some archives, and lists the others in /out/kChosenList.
  bool chooses = false;

  std::vector<std::string> notes;  // for the operator
};

constexpr const char* kChosenList = "chosen.txt";

struct BundleOrder {
  std::string lock;
  std::string from;
  std::string python = "python3";
  bool omit_dev = false;
};

// Of Python or of Node, by what the lock file holds.
Recipe bundle_recipe(const BundleOrder& order);
Recipe python_recipe(const BundleOrder& order, std::string_view lock);
Recipe node_recipe(const BundleOrder& order, std::string_view lock);
// `source` is a directory or a tar archive.
Recipe image_recipe(const std::string& source);

// The names in --from.
std::vector<std::string> files_offered(const BundleOrder& order);

}  // namespace sbx
