#include "store/tree_unpack.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace sbx {
namespace {

[[noreturn]] void refuse_packed_tree(std::string_view why) {
  fail("the packed tree is malformed: {}", why);
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

// Every name is one new entry of a directory that was made here, so no link is ever on its way.
class TreeUnpacker {
 public:
  TreeUnpacker(int packed, std::uint64_t max_size) : packed_(packed), max_size_(max_size) {}

  TreeFacts unpack(int top) {
    if (take(kTreeMagic.size()) != kTreeMagic) refuse_packed_tree("its version is unknown");
    take_entries(top, 0, 0);
    piece_.resize(1);
    if (read_up_to(packed_, piece_) > 0) refuse_packed_tree("bytes follow its end");
    facts_.sha256 = digest_.finish();
    return facts_;
  }

 private:
  static constexpr std::size_t kPiece = 256U << 10U;

  struct Header {
    TreeRecord kind;
    std::string name;
    std::uint64_t size = 0;
  };

  // Valid until the next call.
  std::string_view take(std::size_t size) {
    if (size > max_size_ - facts_.bytes)
      fail("the files take more than {}", format_size(max_size_));
    piece_.resize(size);
    if (read_up_to(packed_, piece_) < size) refuse_packed_tree("it is cut off");
    facts_.bytes += size;
    digest_.add(piece_);
    return piece_;
  }

  Header take_header() {
    const std::string bytes(take(kTreeHeaderSize));
    const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(bytes[at]); };
    Header header{static_cast<TreeRecord>(bytes[0]), std::string(take(byte(1)))};
    for (std::size_t at = kTreeHeaderSize; at-- > 2;) header.size = header.size << 8U | byte(at);
    return header;
  }

  void take_entries(int directory, std::size_t depth, std::size_t path_length) {
    if (depth > kDeepestTree) refuse_packed_tree("it is nested too deeply");
    check(fchmod(directory, 0755), "set a directory's mode");
    for (std::string previous;;) {
      const Header header = take_header();
      if (header.kind == TreeRecord::kEnd && header.name.empty() && header.size == 0) return;
      if (!is_plain_name(header.name)) refuse_packed_tree("a name is not a plain one");
      if (header.name <= previous) refuse_packed_tree("its names are not in order");
      if (++facts_.entries > kMostTreeEntries) fail("there are over {} files", kMostTreeEntries);
      const std::size_t length = path_length + 1 + header.name.size();
      if (length > kLongestTreePath) fail("the path of {} is too long", escaped(header.name));
      previous = header.name;

      if (header.kind == TreeRecord::kDirectory && header.size == 0) {
        take_entries(make_directory(directory, header.name).get(), depth + 1, length);
      } else if (header.kind == TreeRecord::kFile || header.kind == TreeRecord::kProgram) {
        make_file(directory, header);
      } else if (header.kind == TreeRecord::kLink && header.size <= kLongestTreePath) {
        make_link(directory, header);
      } else {
        refuse_packed_tree("a record is of no known kind");
      }
    }
  }

  static Fd make_directory(int parent, const std::string& name) {
    check(mkdirat(parent, name.c_str(), 0700), "store {}", escaped(name));
    Fd directory = try_open_beneath(parent, name, O_RDONLY | O_DIRECTORY);
    check(directory.get(), "store {}", escaped(name));
    return directory;
  }

  void make_file(int parent, const Header& header) {
    const std::string shown = escaped(header.name);
    const Fd file = try_open_beneath(parent, header.name, O_WRONLY | O_CREAT | O_EXCL, 0400);
    check(file.get(), "store {}", shown);
    for (std::uint64_t left = header.size; left > 0; left -= piece_.size()) {
      write_all(file.get(), take(std::min<std::uint64_t>(left, kPiece)), shown);
    }
    check(fchmod(file.get(), header.kind == TreeRecord::kProgram ? 0555 : 0444), "store {}", shown);
  }

  // Any target will do: only a job follows it, within its own root.
  void make_link(int parent, const Header& header) {
    const std::string target(take(header.size));
    if (target.find('\0') != std::string::npos) refuse_packed_tree("a link holds a NUL byte");
    check(symlinkat(target.c_str(), parent, header.name.c_str()), "store {}", escaped(header.name));
  }

  int packed_;
  std::uint64_t max_size_;
  std::string piece_;
  Sha256 digest_;
  TreeFacts facts_;
};

}  // namespace

TreeFacts unpack_tree(int packed, int directory, std::uint64_t max_size) {
  return TreeUnpacker(packed, max_size).unpack(directory);
}

}  // namespace sbx
