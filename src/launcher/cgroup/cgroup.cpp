#include "launcher/cgroup/cgroup.hpp"

#include "base/failure.hpp"
#include "base/paths.hpp"
#include "launcher/cgroup/files.hpp"

namespace sbx {
namespace {

template <typename Obtain>
JobCgroup choose_job_cgroup(const Limits& limits, const Obtain& obtain) {
  JobCgroup cgroup;
  if (limits.enforcement == Limits::Enforcement::kMonitor) {
    cgroup.why_none = "limits.enforcement is \"monitor\"";
    return cgroup;
  }
  const CgroupPaths own;
  const bool operator_chose = !caller_variable("SBX_CGROUP").empty();
  // A controller is in one version or the other, never in both.
  const bool legacy = !operator_chose && own.directory("memory");
  cgroup.why_none = obtain(legacy, own, cgroup);
  if (operator_chose && !cgroup.why_none.empty()) {
    fail("SBX_CGROUP is unusable: {}; name a delegated cgroup there, or unset it", cgroup.why_none);
  }
  return cgroup;
}

}  // namespace

JobCgroup make_job_cgroup(const CgroupRequest& request) {
  return choose_job_cgroup(request.limits, [&](bool legacy, const auto& own, JobCgroup& cgroup) {
    return legacy ? make_cgroup_v1(request, own, cgroup) : make_cgroup_v2(request, own, cgroup);
  });
}

JobCgroup forecast_job_cgroup(const Limits& limits) {
  return choose_job_cgroup(limits, [](bool legacy, const auto& own, JobCgroup& cgroup) {
    return legacy ? forecast_cgroup_v1(own, cgroup) : forecast_cgroup_v2(own, cgroup);
  });
}

}  // namespace sbx
