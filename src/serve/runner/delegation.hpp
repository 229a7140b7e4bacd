#pragma once

namespace sbx::serve {

// If this process has been given a cgroup v2 of its own, as by Delegate=yes: moves to a leaf of
// it, enables the controllers, and names it in SBX_CGROUP for the runs. Changes no other cgroup,
// and nothing if SBX_CGROUP is set. Must come before any thread or child.
void adopt_delegated_cgroup();

}  // namespace sbx::serve
