#include "store/pinning.hpp"

#include <utility>

#include "base/failure.hpp"
#include "store/signature.hpp"

namespace sbx {
namespace {

// Node looks for node_modules in every directory above a script, for `import` as for `require`.
// So at the root, every script finds it.
BundleMount mount_of(const Pinned& bundle) {
  const std::string tree = bundle.object().tree_path();
  if (bundle.manifest().ecosystem == kNodeEcosystem) {
    return {tree, "/node_modules", "/node_modules/.bin", ""};
  }
  return {tree, "/site-packages", "/site-packages/bin", "PYTHONPATH"};
}

}  // namespace

template <typename Check>
void Pinned::audited(const Check& check) const {
  try {
    check();
  } catch (const Failure& failure) {
    store_.record(attempt_id_, "launch_refused",
                  {{"reference", object_ ? object_->reference() : wanted_},
                   {"reason", std::string(failure.what())}});
    const bool is_bundle = store_.kind() == ObjectKind::kBundle;
    if (!object_)
      throw failure.or_code(is_bundle ? ErrorCode::kBundleUnknown : ErrorCode::kImageUnknown);
    throw failure.or_code(is_bundle ? ErrorCode::kBundleRefused : ErrorCode::kImageRefused);
  }
}

Pinned::Pinned(ObjectKind kind, const std::string& wanted, bool require_signature,
               std::string attempt_id, StateAccess access)
    : store_(kind, access), wanted_(wanted), attempt_id_(std::move(attempt_id)) {
  audited([&] {
    object_ = std::make_unique<StoredObject>(store_.open(wanted));
    store_.refuse_if_revoked(object_->reference());
    manifest_ = object_->manifest();
    if (require_signature) require_trusted_signature(*object_);
    object_->check_metadata();
  });
  checked_ = now();
}

void Pinned::confirm() const {
  constexpr Nanoseconds kFreshFor = 250 * kMillisecond;
  audited([&] {
    store_.refuse_if_revoked(object_->reference());
    if (now() - checked_ > kFreshFor) object_->check_metadata();
  });
}

void PinnedRuntime::pin(const RuntimeRules& rules, const std::string& attempt_id,
                        StateAccess access) {
  if (!rules.bundle.empty()) {
    bundle.emplace(ObjectKind::kBundle, rules.bundle, rules.require_signature, attempt_id, access);
  }
  if (!rules.image.empty()) {
    image.emplace(ObjectKind::kImage, rules.image, rules.require_signature, attempt_id, access);
  }
}

PinnedTrees PinnedRuntime::trees() const {
  return {image ? image->object().tree_path() : "", bundle ? mount_of(*bundle) : BundleMount{}};
}

void PinnedRuntime::attend(AttemptSetup& setup) const {
  if (bundle) setup.description.emplace_back("bundle", bundle->object().reference());
  if (image) setup.description.emplace_back("image", image->object().reference());
  setup.make_backend = [this, make_backend = setup.make_backend](AttemptContext& context) {
    if (bundle) bundle->confirm();
    if (image) image->confirm();
    return make_backend(context);
  };
}

}  // namespace sbx
