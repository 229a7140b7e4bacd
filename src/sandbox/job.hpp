// The job's process, from init's fork to exec: the privilege transition.
#pragma once

#include <sys/types.h>

#include "protocol/channel.hpp"
#include "protocol/plan.hpp"

namespace sbx {

struct JobStart {
  const Plan& plan;
  const Received& resources;
  const Channel& launcher;
  const Channel& gate;  // says kRelease when the job may execute
  int host_proc;
  bool groups_cleared;
};

// Returns only in init.
pid_t fork_job(const JobStart& start);

// Tells the launcher why set-up failed, and ends this process.
[[noreturn]] void abandon_setup(const Channel& launcher, const std::exception& error);

}  // namespace sbx
