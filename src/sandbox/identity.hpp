// Who a sandboxed process is, and giving up what it may do.
#pragma once

namespace sbx {

// Takes `id` of the current user namespace as every uid and gid. Returns whether no supplementary
// group is left: the kernel lets only a root caller's sandbox clear them.
bool become(unsigned id);

// Enters a new user namespace in which the present uid and gid 0 are `id`, and `other_namespaces`
// with it. `host_proc` is a writable /proc.
void nest_as(unsigned id, int other_namespaces, int host_proc);

// Empties every set, the bounding and ambient ones too, and reads them back.
void drop_capabilities();

void forbid_new_privileges();

// Call it after the last change of uid, which would clear it.
void die_with_parent();

}  // namespace sbx
