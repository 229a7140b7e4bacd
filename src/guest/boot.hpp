// A guest's PID 1, from the initramfs to the point where a snapshot can be taken.
#pragma once

#include "base/fd.hpp"

namespace sbx::vm {

constexpr const char* kInputDisk = "/dev/vdb";
constexpr const char* kOutputDisk = "/dev/vdc";
constexpr const char* kGuestState = "/run/state";

struct GuestPorts {
  Fd control;
  Fd input;
  Fd output;
  Fd errors;
};

GuestPorts boot_guest();

}  // namespace sbx::vm
