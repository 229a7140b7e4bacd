// One of the caller's output streams. Writing to it never waits: what it cannot take is kept.
#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"

namespace sbx {

class Sink {
 public:
  explicit Sink(int descriptor);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] bool leads_to(const FileStatus& file) const { return is_same_file(file, file_); }
  [[nodiscard]] bool is_terminal() const { return terminal_; }
  [[nodiscard]] std::size_t backlog() const { return pending_.size() - sent_; }
  // The errno of a write that failed for another reason than that the reader has left.
  [[nodiscard]] int error() const { return error_; }

  void write(std::string_view bytes);
  // Starts a fresh line first, if the job left one open.
  void write_line(std::string_view line);
  // Sends what the reader takes now.
  void pump();

 private:
  // Returns how much is dealt with.
  std::size_t send(std::string_view bytes);
  void reopen();

  int descriptor_;
  FileStatus file_;
  bool terminal_ = false;
  bool can_stall_ = false;
  bool reopenable_ = false;
  Fd reopened_;
  bool closed_ = false;
  int error_ = 0;
  bool line_open_ = false;
  std::string pending_;
  std::size_t sent_ = 0;
};

}  // namespace sbx
