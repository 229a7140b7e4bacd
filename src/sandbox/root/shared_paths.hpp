// Shows --ro paths in the working directory. Call both in the job's root.
#pragma once

#include "protocol/inputs.hpp"

namespace sbx {

void make_mount_point(const SharedPath& shared, int out);
void mount_shared(const SharedPath& shared, int out);

}  // namespace sbx
