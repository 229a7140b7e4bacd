#include "protocol/tree_pack.hpp"

#include <algorithm>
#include <utility>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace sbx {
namespace {

class TreePacker {
 public:
  TreePacker(const PackRules& rules, const std::function<void(std::string_view)>& emit)
      : rules_(rules), emit_(emit) {}

  std::vector<std::string> pack(int top) {
    put(kTreeMagic);
    put_entries(top, "", 0);
    emit_(pending_);
    return std::move(left_out_);
  }

 private:
  static constexpr std::size_t kPiece = 256U << 10U;

  void put(std::string_view bytes) {
    size_ += bytes.size();
    if (size_ > rules_.max_size) {
      fail("the files take more than {}; raise --max-size", format_size(rules_.max_size));
    }
    pending_ += bytes;
    if (pending_.size() < kPiece) return;
    emit_(pending_);
    pending_.clear();
  }

  void put_header(TreeRecord kind, std::string_view name, std::uint64_t size) {
    std::string header{static_cast<char>(kind), static_cast<char>(name.size())};
    for (; header.size() < kTreeHeaderSize; size >>= 8U) header += static_cast<char>(size);
    put(header.append(name));
  }

  void put_entries(int directory, const std::string& prefix, std::size_t depth) {
    if (depth > kDeepestTree) fail("{} is nested too deeply", escaped(prefix));
    for (const DirectoryEntry& entry : list_directory(directory)) {
      if (depth == 0 && std::ranges::count(rules_.except, entry.name) > 0) continue;
      put_entry(directory, entry.name, prefix + entry.name, depth);
    }
    put_header(TreeRecord::kEnd, "", 0);
  }

  [[nodiscard]] bool is_kept(mode_t mode) const {
    const mode_t needed = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (S_ISDIR(mode) || S_ISREG(mode)) && (!rules_.only_public || (mode & needed) == needed);
  }

  void put_entry(int directory, const std::string& name, const std::string& path,
                 std::size_t depth) {
    const auto status = try_status(directory, name, AT_SYMLINK_NOFOLLOW);
    if (!status) fail_step("examine " + escaped(path), errno);
    if (S_ISLNK(status->st_mode)) {
      const std::string target = try_read_link(directory, name).value_or("");
      put_header(TreeRecord::kLink, name, target.size());
      return put(target);
    }
    if (!is_kept(status->st_mode)) return left_out_.push_back(path);

    const Fd file = try_open(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    check(file.get(), "read {}", escaped(path));
    if (S_ISDIR(status->st_mode)) {
      put_header(TreeRecord::kDirectory, name, 0);
      return put_entries(file.get(), path + "/", depth + 1);
    }
    const bool program = (status->st_mode & (rules_.only_public ? S_IXOTH : S_IXUSR)) != 0;
    put_header(program ? TreeRecord::kProgram : TreeRecord::kFile, name, status->st_size);
    put_content(file.get(), status->st_size, path);
  }

  void put_content(int file, std::uint64_t size, const std::string& path) {
    for (; size > 0; size -= piece_.size()) {
      piece_.resize(std::min<std::uint64_t>(size, kPiece));
      if (read_up_to(file, piece_) < piece_.size())
        fail("{} changed as it was read", escaped(path));
      put(piece_);
    }
  }

  const PackRules& rules_;
  const std::function<void(std::string_view)>& emit_;
  std::string pending_;
  std::string piece_;
  std::uint64_t size_ = 0;
  std::vector<std::string> left_out_;
};

}  // namespace

std::vector<std::string> pack_tree(int directory, const PackRules& rules,
                                   const std::function<void(std::string_view)>& emit) {
  return TreePacker(rules, emit).pack(directory);
}

}  // namespace sbx
