// Faults that a check causes from outside, with the caller's authority over the check's own job.
// They need no hook, so they also try the shipped binary.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace sbx::selftest {

// `kind` is a name in /proc/PID/ns. Joins the user namespace that owns it too, if that is needed.
void enter_namespace_of(pid_t job, std::string_view kind);

// Each of these writes "ok" to `ready` once it is in place, then goes on until it is interrupted.

// A failed seal: keeps hold of the job's /out, and swaps two of its names over and over.
void swap_in_out(pid_t job, const std::string& one, const std::string& other, int ready);

// A stop that cannot be proved: leaves an unreaped process in the job's pid namespace, which the
// kernel then cannot finish.
void linger_beside(pid_t job, int ready);

}  // namespace sbx::selftest
