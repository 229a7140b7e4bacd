// One bundle or image in the store. gc leaves it alone for as long as this lives.
#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "store/manifest.hpp"

namespace sbx {

// What an object's directory holds.
constexpr const char* kManifestFile = "manifest.json";
constexpr const char* kSealFile = "seal";
constexpr const char* kTreeDirectory = "tree";
constexpr const char* kSignatureDirectory = "signatures";

class StoredObject {
 public:
  // `directory` is open at `path`, under a shared lock.
  StoredObject(ObjectKind kind, std::string reference, std::string path, Fd directory);

  [[nodiscard]] ObjectKind kind() const { return kind_; }
  [[nodiscard]] const std::string& reference() const { return reference_; }
  // "bundle sha256:...", for messages.
  [[nodiscard]] std::string title() const;
  // The files, by a path without links.
  [[nodiscard]] std::string tree_path() const { return path_ + "/" + kTreeDirectory; }
  [[nodiscard]] int directory() const { return directory_.get(); }

  // These throw if what they read is not what the reference stands for.
  [[nodiscard]] std::string manifest_bytes() const;
  [[nodiscard]] Manifest manifest() const;
  void check_metadata() const;
  void check_content() const;

  [[nodiscard]] std::vector<std::string> signatures() const;

 private:
  [[noreturn]] void refuse_as_changed(const std::string& what) const;
  [[nodiscard]] Fd open_tree() const;

  ObjectKind kind_;
  std::string reference_;
  std::string path_;
  Fd directory_;
};

}  // namespace sbx
