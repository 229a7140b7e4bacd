// What follows from a path below /out alone. The exporter applies it, and the launcher does again.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace sbx {

constexpr std::size_t kMaxExportPath = 2048;
// Delivery's temporaries are named so, and therefore no exported file is.
constexpr std::string_view kTemporaryPrefix = ".sbx-";

enum class FileFormat { kCsv, kJson, kJsonLines, kText, kPng, kOpaque };

struct FileType {
  FileFormat format;
  std::string_view media_type;
};
FileType type_of(std::string_view path);

// An entry of export.allow or export.require is a normalised path, or a glob.
bool entry_matches(std::string_view entry, std::string_view path);
bool matches_any(const std::vector<std::string>& entries, std::string_view path);

std::uint64_t depth_of(std::string_view path);
// What makes `path` unfit to be created on the host, if anything.
std::optional<std::string_view> name_defect(std::string_view path);

// Finds paths that a file system which ignores letter case could not hold together.
class CaseFoldedPaths {
 public:
  void add(std::string_view path);
  // Whether `path`, which was added, meets another path or one of its directories.
  [[nodiscard]] bool collides(std::string_view path) const;

 private:
  std::multiset<std::string, std::less<>> folded_;
};

}  // namespace sbx
