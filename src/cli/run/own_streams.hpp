// Where --report, --log and --status-fd go.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace sbx {

// Throws if the report could not be written. It creates nothing.
void check_report_path(const std::string& path, const std::string& destination);
// Creates the destination, if the report goes there.
void prepare_report_path(const std::string& path, const std::string& destination);

// A device, a pipe or a descriptor such as /dev/stdout: it is written in place, and may stall.
bool is_stream(const std::string& path);
// `events` is the descriptor of --status-fd, or -1.
void write_report_stream(const std::string& path, std::string_view text, int events);

// Replaces the file atomically. `announce` gets the directory before a temporary is made in it.
void write_report_file(const std::string& path, std::string_view text,
                       const std::string& attempt_id,
                       const std::function<void(const std::string&)>& announce);

// For appending. `destination` is created if the log goes there.
Fd open_log(const std::string& path, const std::string& destination);
// Throws what open_log would. It creates nothing.
void check_log_path(const std::string& path, const std::string& destination);
int writable_descriptor(const std::string& number);

}  // namespace sbx
