// minisign's signatures, over a manifest. Only public keys are ever handled here.
#pragma once

#include <string>
#include <string_view>

#include "store/stored_object.hpp"

namespace sbx {

// Returns the id of the trusted key that made `signature`, or fails with why there is none.
// Trusted keys are the files trusted-keys/*.pub of the config directories.
std::string trusted_signer(std::string_view message, std::string_view signature);

// Fails unless one of the object's signatures is by a key that is trusted now.
void require_trusted_signature(const StoredObject& object);

}  // namespace sbx
