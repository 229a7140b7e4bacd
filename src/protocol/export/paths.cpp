#include "protocol/export/paths.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "base/glob.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

struct KnownExtension {
  std::string_view extension;
  FileFormat format;
  std::string_view media_type;
};

// Capitals from `first` to `last`, every `step`; each small letter is `distance` further on.
struct CapitalRange {
  char32_t first;
  char32_t last;
  char32_t step;
  char32_t distance;
};

// Latin, Greek, Cyrillic and Armenian. A static executable has no locale to ask.
char32_t small_letter(char32_t letter) {
  static constexpr auto kCapitals = std::to_array<CapitalRange>({
      {'A', 'Z', 1, 32},     {0xC0, 0xD6, 1, 32},    {0xD8, 0xDE, 1, 32},    {0x100, 0x12E, 2, 1},
      {0x132, 0x136, 2, 1},  {0x139, 0x147, 2, 1},   {0x14A, 0x176, 2, 1},   {0x179, 0x17D, 2, 1},
      {0x1F8, 0x21E, 2, 1},  {0x386, 0x386, 1, 38},  {0x388, 0x38A, 1, 37},  {0x38C, 0x38C, 1, 64},
      {0x38E, 0x38F, 1, 63}, {0x391, 0x3AB, 1, 32},  {0x3C2, 0x3C2, 1, 1},   {0x400, 0x40F, 1, 80},
      {0x410, 0x42F, 1, 32}, {0x460, 0x480, 2, 1},   {0x48A, 0x4BE, 2, 1},   {0x4D0, 0x52E, 2, 1},
      {0x531, 0x556, 1, 48}, {0x1E00, 0x1E94, 2, 1}, {0x1EA0, 0x1EFE, 2, 1},
  });
  for (const auto& [first, last, step, distance] : kCapitals) {
    if (letter < first) break;
    if (letter <= last && (letter - first) % step == 0) return letter + distance;
  }
  return letter;
}

// Only for comparing: what is not ASCII becomes three bytes, none of which is a slash.
std::string case_folded(std::string_view path) {
  std::string folded;
  while (const auto point = first_code_point(path)) {
    const char32_t letter = small_letter(point->value);
    if (letter < 0x80) {
      folded += static_cast<char>(letter);
    } else {
      for (const unsigned shift : {14U, 7U, 0U})
        folded += static_cast<char>(letter >> shift | 0x80U);
    }
    path.remove_prefix(point->length);
  }
  return folded.append(path);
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
