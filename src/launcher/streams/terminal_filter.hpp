// Keeps a job's output from driving a terminal. Text, line ends and colour pass; other control
// sequences are shown instead of obeyed. It may be fed in pieces that end anywhere.
#pragma once

#include <string>
#include <string_view>

namespace sbx {

class TerminalFilter {
 public:
  std::string pass(std::string_view bytes);
  // What was held back, and a reset if the job set a colour.
  std::string finish();

 private:
  std::string held_;  // the start of a sequence or character whose end has not come
  bool coloured_ = false;
};

}  // namespace sbx
