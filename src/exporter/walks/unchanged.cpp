#include "exporter/walks/unchanged.hpp"

#include <algorithm>
#include <array>

#include "base/sha256.hpp"

namespace sbx {
namespace {

template <typename Entry>
const Entry* planted_at(const std::vector<Entry>& entries, const std::string& path) {
  const auto entry = std::ranges::lower_bound(entries, path, {}, &Entry::name);
  return entry != entries.end() && entry->name == path ? &*entry : nullptr;
}

std::string digest_of(int file) {
  static std::array<char, 64U << 10U> piece;  // static, so that only what is used is touched
  Sha256 digest;
  while (const std::size_t size = read_up_to(file, piece)) digest.add({piece.data(), size});
  return digest.finish();
}

}  // namespace

bool is_unchanged_input(const Planted& planted, Tree& out, const std::string& path) {
  if (const InputLink* link = planted_at(planted.links, path)) {
    return out.link_target(path) == link->target;
  }
  const PlantedFile* file = planted_at(planted.files, path);
  const auto status = file != nullptr ? out.status(path) : std::nullopt;
  if (!status || !S_ISREG(status->st_mode)) return false;
  if (static_cast<std::uint64_t>(status->st_size) != file->size) return false;
  if (file->is_output && to_nanoseconds(status->st_ctim) > planted.at) return false;
  const int opened = out.open(path);
  return opened >= 0 && digest_of(opened) == file->sha256;
}

}  // namespace sbx
