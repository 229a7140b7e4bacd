#include "launcher/cgroup/cgroup.hpp"

#include "base/failure.hpp"
#include "base/paths.hpp"
#include "launcher/cgroup/files.hpp"

namespace sbx {

JobCgroup make_job_cgroup(const CgroupRequest& request) {
  JobCgroup cgroup;
  if (request.limits.enforcement == Limits::Enforcement::kMonitor) {
    cgroup.why_none = "limits.enforcement is \"monitor\"";
    return cgroup;
  }
  const CgroupPaths own;
  const bool operator_chose = !caller_variable("SBX_CGROUP").empty();
  // A controller is in one version or the other, never in both.
  const bool legacy = !operator_chose && own.directory("memory");
  cgroup.why_none =
      legacy ? make_cgroup_v1(request, own, cgroup) : make_cgroup_v2(request, own, cgroup);
  if (operator_chose && !cgroup.why_none.empty()) {
    fail("SBX_CGROUP is unusable: {}; name a delegated cgroup there, or unset it", cgroup.why_none);
  }
  return cgroup;
}

}  // namespace sbx
