// The check of every text format: UTF-8 without NUL.
#pragma once

#include <cstdint>
#include <string>

#include "exporter/formats/validators.hpp"

namespace sbx {

// Passes on the chunks of `source`, checking them on the way. They end early at a NUL.
class TextChunks final : public Chunks {
 public:
  explicit TextChunks(Chunks& source) : source_(source) {}
  std::string_view next() override;
  // Final once next() has come back empty.
  [[nodiscard]] const MaybeFlaw& flaw() const { return flaw_; }

 private:
  struct Position {
    std::uint64_t line = 1;
    std::uint64_t column = 1;  // in bytes
  };

  [[nodiscard]] Position position_after(std::string_view bytes) const;
  std::size_t finish_cut_character(std::string_view chunk);
  void check_utf8(std::string_view chunk);
  void found_nul(Position where);
  void found_bad_utf8(Position where, char byte);

  Chunks& source_;
  MaybeFlaw flaw_;
  bool ended_ = false;
  std::string head_;   // the first four bytes, which tell UTF-16 and UTF-32
  Position position_;  // of the current chunk
  std::string cut_;    // the start of a character that the last chunk may have cut
  Position cut_position_;
};

}  // namespace sbx
