#include "sandbox/call_listener.hpp"

#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>

namespace sbx {

void answer_call(int listener, const std::vector<int>& metered, Meter& meter, DeniedCalls& denied) {
  seccomp_notif call{};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) return;  // its caller has gone
  seccomp_notif_resp answer{.id = call.id, .error = -EPERM};
  if (std::ranges::count(metered, call.data.nr) == 0) {
    tally(denied, call.data);
  } else if (const CallResult result = meter.review(call)) {
    answer.error = -*result;
  } else {
    answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  }
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

}  // namespace sbx
