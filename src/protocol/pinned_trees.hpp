// What a run takes from the store, as far as the planner needs to know it.
#pragma once

#include <string>

namespace sbx {

struct BundleMount {
  std::string tree;      // on the host, without links; empty for no bundle
  std::string path;      // in the job
  std::string programs;  // the directory for the job's PATH
  std::string variable;  // a search path that must hold `path`, or ""
};

struct PinnedTrees {
  std::string image;  // on the host, without links; empty for the host's own system
  BundleMount bundle;
};

}  // namespace sbx
