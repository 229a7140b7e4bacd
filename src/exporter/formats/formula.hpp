// Whether a spreadsheet would evaluate a cell.
#pragma once

#include <string_view>

namespace sbx {

// Judges one cell, whose unquoted text comes a line at a time.
class FormulaJudge {
 public:
  enum class Scope {
    // Whatever starts with =, and what starts with +, - or @ and calls a function or reaches
    // another program or sheet.
    kAnyFormula,
    // Only formulas that start a program or fetch an address. This is for text that becomes a cell
    // only under some import settings, where the wider rule would refuse ordinary prose.
    kOutwardFormula,
  };

  explicit FormulaJudge(Scope scope) : scope_(scope) {}
  // Whether the cell is a formula, as far as it has come.
  bool add_line(std::string_view text);
  // Whether no further text can make it one.
  [[nodiscard]] bool harmless() const { return state_ == State::kHarmless; }

  // False for a first byte that makes a cell harmless.
  static constexpr bool may_start_with(char byte) {
    return byte == '=' || byte == '+' || byte == '-' || byte == '@' ||
           static_cast<unsigned char>(byte) <= ' ';
  }

 private:
  enum class State { kBlank, kSigned, kHarmless };

  bool goes_on_as_formula(std::string_view text);

  Scope scope_;
  State state_ = State::kBlank;
  bool in_topic_ = false;  // past the | of what may be a link to another program
};

}  // namespace sbx
