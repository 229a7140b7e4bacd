// The launch check: what a run may mount of the store.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "launcher/attempt.hpp"
#include "policy/profile/profile.hpp"
#include "protocol/pinned_trees.hpp"
#include "store/store.hpp"

namespace sbx {

// A bundle or an image that is neither revoked nor changed, and is signed if that was demanded.
// Otherwise the refusal is audited under `attempt_id`, unless `access` forbids it, and thrown.
class Pinned {
 public:
  Pinned(ObjectKind kind, const std::string& wanted, bool require_signature, std::string attempt_id,
         StateAccess access);

  [[nodiscard]] const StoredObject& object() const { return *object_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  // Checks again, for a run that may have waited for its slot.
  void confirm() const;

 private:
  template <typename Check>
  void audited(const Check& check) const;

  Store store_;
  std::string wanted_;
  std::string attempt_id_;
  std::unique_ptr<StoredObject> object_;
  Manifest manifest_;
  Nanoseconds checked_ = 0;
};

// What a profile's [runtime] table names. With nothing named, no system call is made.
struct PinnedRuntime {
  std::optional<Pinned> bundle;
  std::optional<Pinned> image;

  void pin(const RuntimeRules& rules, const std::string& attempt_id,
           StateAccess access = StateAccess::kCreate);
  [[nodiscard]] PinnedTrees trees() const;
  // Has the attempt name the references in the audit log, and confirm them once it has its slot.
  void attend(AttemptSetup& setup) const;
};

}  // namespace sbx
