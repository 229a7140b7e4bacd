#include <algorithm>
#include <array>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "store/recipes/recipe.hpp"

namespace sbx {
namespace {

// The sandbox has its own, or by design none.
constexpr auto kNotFromImages = std::to_array<std::string_view>(
    {"dev", "home", "in", "out", "proc", "root", "run", "scratch", "sys", "tmp", ".dockerenv"});

// Entry by entry, so that a /proc or /dev that is still mounted in it stays outside.
std::vector<RootEntry> mounts_of_directory(const std::string& path, const std::string& in_job) {
  const Fd directory = open_file(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  std::vector<RootEntry> mounts{{RootEntry::Kind::kDirectory, in_job, ""}};
  for (const auto& [name, type] : list_directory(directory.get())) {
    const auto status = try_status(directory.get(), name, AT_SYMLINK_NOFOLLOW);
    if (!status || std::ranges::count(kNotFromImages, name) > 0) continue;
    if (const auto target = try_read_link(directory.get(), name)) {
      mounts.push_back({RootEntry::Kind::kLink, child_path(in_job, name), *target});
    } else if (S_ISDIR(status->st_mode) || S_ISREG(status->st_mode)) {
      mounts.push_back({RootEntry::Kind::kBind, child_path(in_job, name), child_path(path, name)});
    }
  }
  return mounts;
}

}  // namespace

Recipe image_recipe(const std::string& source) {
  // What is private in the image would be readable to every job, so it is left out.
  Recipe recipe{.manifest = {.kind = ObjectKind::kImage}, .pack_options = {"--only-public"}};
  for (const std::string_view name : kNotFromImages) {
    recipe.pack_options.push_back(formatted("--except={}", name));
  }
  const auto path = try_real_path(source);
  const auto status = path ? try_status(AT_FDCWD, *path) : std::nullopt;
  if (!path || !status) fail_step("read " + escaped(source), errno);
  if (S_ISDIR(status->st_mode)) {
    recipe.tree = "/source";
    recipe.mounts = mounts_of_directory(*path, recipe.tree);
    return recipe;
  }
  recipe.inputs = {input_at(source, "archive")};
  recipe.tree = "/scratch/tree";
  recipe.installer = {"tar",
                      "--extract",
                      "--file=/in/archive",
                      "--directory=tree",
                      "--preserve-permissions",
                      "--no-same-owner",
                      "--touch",
                      "--anchored",
                      "--exclude=dev/*",
                      "--exclude=./dev/*",
                      "--exclude=/dev/*"};
  return recipe;
}

}  // namespace sbx
