// What a bundle or an image is. Its reference is the SHA-256 of this text, so it holds no time, no
// path and no name of a host.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/tree_unpack.hpp"

namespace sbx {

enum class ObjectKind { kBundle, kImage };

constexpr std::string_view name_of(ObjectKind kind) {
  return kind == ObjectKind::kBundle ? "bundle" : "image";
}

// As package URLs spell them.
constexpr std::string_view kPythonEcosystem = "pypi";
constexpr std::string_view kNodeEcosystem = "npm";

struct Package {
  std::string name;
  std::string version;
  std::string sha256;  // of the wheel or tarball

  bool operator==(const Package&) const = default;
};

struct Manifest {
  ObjectKind kind = ObjectKind::kBundle;
  TreeFacts tree;
  // Of a bundle only.
  std::string ecosystem;
  std::string lock_sha256;
  std::vector<Package> packages;
};

std::string manifest_text(Manifest manifest);
Manifest parse_manifest(std::string_view text);

// CycloneDX 1.5.
std::string sbom_text(const std::string& reference, const Manifest& manifest);

}  // namespace sbx
