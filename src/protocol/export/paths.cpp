#include "protocol/export/paths.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "base/glob.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

struct KnownExtension {
  std::string_view extension;
  FileFormat format;
  std::string_view media_type;
};

// As file systems that ignore letter case, or the way that an accent is encoded, compare names.
std::string case_folded(std::string_view path) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(path.data()), std::ssize(path),
                   &mapped, static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(mapped, &std::free);
  if (length == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  return length < 0 ? std::string(path) : std::string(mapped, mapped + length);
}

std::optional<std::string_view> component_defect(std::string_view name) {
  if (name == "." || name == "..") return "has a . or .. in it";
  if (name.size() > NAME_MAX) return "is too long";
  if (name.starts_with(kTemporaryPrefix)) return "starts with .sbx-, which is reserved";
  while (!name.empty()) {
    const auto point = first_code_point(name);
    if (!point) return "is not UTF-8";
    if (is_control(point->value)) return "has a control character";
    if (point->value == '\\') return "has a backslash";
    name.remove_prefix(point->length);
  }
  return std::nullopt;
}

}  // namespace

FileType type_of(std::string_view path) {
  static constexpr auto kExtensions = std::to_array<KnownExtension>({
      {".csv", FileFormat::kCsv, "text/csv"},
      {".tsv", FileFormat::kCsv, "text/tab-separated-values"},
      {".json", FileFormat::kJson, "application/json"},
      {".jsonl", FileFormat::kJsonLines, "application/jsonl"},
      {".txt", FileFormat::kText, "text/plain"},
      {".md", FileFormat::kText, "text/markdown"},
      {".log", FileFormat::kText, "text/plain"},
      {".png", FileFormat::kPng, "image/png"},
  });
  const std::string name = ascii_lower(base_name(path));
  for (const auto& [extension, format, media_type] : kExtensions) {
    if (name.ends_with(extension)) return {format, media_type};
  }
  return {FileFormat::kOpaque, "application/octet-stream"};
}

// Comparing is much cheaper, and a caller may name thousands of files.
bool entry_matches(std::string_view entry, std::string_view path) {
  return entry == path || (is_glob(entry) && glob_matches(entry, path));
}

bool matches_any(const std::vector<std::string>& entries, std::string_view path) {
  return std::ranges::any_of(entries,
                             [&](const std::string& entry) { return entry_matches(entry, path); });
}

std::uint64_t depth_of(std::string_view path) { return std::ranges::count(path, '/') + 1; }

std::optional<std::string_view> name_defect(std::string_view path) {
  if (path.size() > kMaxExportPath) return "is too long";
  const std::vector<std::string_view> components = split(path, '/');
  if (components.size() != depth_of(path)) return "is not a plain relative path";
  for (const std::string_view name : components) {
    if (const auto defect = component_defect(name)) return defect;
  }
  return std::nullopt;
}

void CaseFoldedPaths::add(std::string_view path) { folded_.insert(case_folded(path)); }

bool CaseFoldedPaths::collides(std::string_view path) const {
  const std::string folded = case_folded(path);
  if (folded_.count(folded) > 1) return true;
  const std::string as_directory = folded + '/';
  const auto below = folded_.lower_bound(as_directory);
  if (below != folded_.end() && below->starts_with(as_directory)) return true;
  for (auto above = parent_of(folded); !above.empty() && above != "/"; above = parent_of(above)) {
    if (folded_.contains(above)) return true;
  }
  return false;
}

}  // namespace sbx
