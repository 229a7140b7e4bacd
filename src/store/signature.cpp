#include "store/signature.hpp"

#include <sodium.h>

#include <vector>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "policy/profile/source.hpp"
#include "store/recipes/digests.hpp"

namespace sbx {
namespace {

// A key and a signature both start with two letters for the algorithm, and the key's id.
struct MinisignBlock {
  std::string algorithm;
  std::string key_id;
  std::string payload;
};

const unsigned char* octets_of(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

std::optional<MinisignBlock> minisign_block(std::string_view line, std::size_t payload_size) {
  constexpr std::size_t kIdSize = 8;
  const std::string bytes = from_base64(trim(line)).value_or("");
  if (bytes.size() != 2 + kIdSize + payload_size) return std::nullopt;
  std::string key_id;  // as minisign prints it
  for (std::size_t at = 2 + kIdSize; at-- > 2;) key_id += formatted("{:02X}", octets_of(bytes)[at]);
  return MinisignBlock{bytes.substr(0, 2), key_id, bytes.substr(2 + kIdSize)};
}

std::vector<std::string> key_directories() {
  std::vector<std::string> directories = config_directories();
  for (std::string& directory : directories) directory += "/trusted-keys";
  return directories;
}

std::vector<MinisignBlock> trusted_keys() {
  constexpr std::size_t kLargestKeyFile = 4096;
  std::vector<MinisignBlock> keys;
  for (const std::string& path : key_directories()) {
    const Fd directory = try_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    for (const DirectoryEntry& entry : try_list_directory(directory.get())) {
      if (!entry.name.ends_with(".pub")) continue;
      const std::string text =
          try_read_regular(child_path(path, entry.name), kLargestKeyFile).value_or("");
      for (const std::string_view line : split(text, '\n')) {
        const auto key = minisign_block(line, crypto_sign_PUBLICKEYBYTES);
        if (key && key->algorithm == "Ed") keys.push_back(*key);
      }
    }
  }
  return keys;
}

std::string blake2b_of(std::string_view message) {
  std::string digest(crypto_generichash_BYTES_MAX, '\0');
  crypto_generichash(reinterpret_cast<unsigned char*>(digest.data()), digest.size(),
                     octets_of(message), message.size(), nullptr, 0);
  return digest;
}

bool is_signed_by(const MinisignBlock& key, std::string_view message, std::string_view signature) {
  return signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(octets_of(signature), octets_of(message), message.size(),
                                     octets_of(key.payload)) == 0;
}

}  // namespace

std::string trusted_signer(std::string_view message, std::string_view signature) {
  constexpr std::string_view kCommentLabel = "trusted comment: ";
  const std::vector<std::string_view> lines = split(signature, '\n');
  const auto block = lines.size() < 4 ? std::nullopt : minisign_block(lines[1], crypto_sign_BYTES);
  if (!block || (block->algorithm != "ED" && block->algorithm != "Ed") ||
      !lines[2].starts_with(kCommentLabel)) {
    fail("it is not a minisign signature");
  }
  std::string comment(lines[2].substr(kCommentLabel.size()));
  if (comment.ends_with('\r')) comment.pop_back();

  if (sodium_init() < 0) fail("libsodium cannot start");
  const std::string signed_bytes =
      block->algorithm == "ED" ? blake2b_of(message) : std::string(message);
  bool is_known = false;
  for (const MinisignBlock& key : trusted_keys()) {
    if (key.key_id != block->key_id) continue;
    is_known = true;
    if (is_signed_by(key, signed_bytes, block->payload) &&
        is_signed_by(key, block->payload + comment, from_base64(trim(lines[3])).value_or(""))) {
      return key.key_id;
    }
  }
  if (is_known) fail("the signature is for something else, or was edited");
  fail("its key {} is not trusted; trusted keys are the *.pub files in {}", block->key_id,
       escaped(join(key_directories(), " and ")));
}

void require_trusted_signature(const StoredObject& object) {
  const std::string manifest = object.manifest_bytes();
  std::string why =
      formatted("see `sbx-exec {} --help` for how to sign it", name_of(object.kind()));
  for (const std::string& signature : object.signatures()) {
    try {
      trusted_signer(manifest, signature);
      return;
    } catch (const Failure& failure) {
      why = failure.what();
    }
  }
  fail("{} has no trusted signature, which runtime.require_signature demands: {}", object.title(),
       why);
}

}  // namespace sbx
