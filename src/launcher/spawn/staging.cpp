#include "launcher/spawn/staging.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"

namespace sbx {
namespace {

[[noreturn]] void fail_as_changed(const Input& input) {
  fail(ErrorCode::kInputChanged,
       "the input {} changed while it was being copied; run again once nothing writes to it",
       escaped(input.source));
}

Fd open_input(const Input& input) {
  // Non-blocking, in case a FIFO has taken its place.
  Fd file = try_open_without_links(AT_FDCWD, input.source, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  check(file.get(), ErrorCode::kInputMissing, "read the input {}", escaped(input.source));
  const FileStatus status = status_of(file.get());
  if (!S_ISREG(status.st_mode) || status.st_dev != input.device || status.st_ino != input.inode) {
    fail_as_changed(input);
  }
  return file;
}

}  // namespace

std::vector<StagedInput> stage_inputs(const std::vector<Input>& inputs, int copy,
                                      const Deadline& deadline) {
  constexpr std::uint64_t kLargestPiece = 256U << 10U;
  std::vector<StagedInput> staged;
  std::string piece;
  for (const Input& input : inputs) {
    const Fd file = open_input(input);
    Sha256 digest;
    std::uint64_t copied = 0;
    piece.resize(std::min(input.size + 1, kLargestPiece));
    for (std::size_t size = piece.size(); size == piece.size();) {
      deadline.require_time_for("copying the inputs");
      size = read_up_to(file.get(), piece);
      copied += size;
      if (copied > input.size) break;
      digest.add({piece.data(), size});
      write_all(copy, {piece.data(), size}, "a copy of the inputs");
    }
    if (copied != input.size) fail_as_changed(input);
    staged.push_back({input.name, copied, digest.finish()});
  }
  return staged;
}

}  // namespace sbx
