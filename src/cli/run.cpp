#include "cli/run.hpp"

#include "cli/arguments.hpp"
#include "cli/dry_run.hpp"

namespace sbx {

int run_command(const std::vector<std::string>& arguments) {
  RunRequest request;
  parse_run_arguments(arguments, request);
  const Profile profile = load_profile(request);
  const Planned planned = make_plan(profile, request, "");
  if (!request.dry_run) fail("this build can only plan a job; add --dry-run");
  print_plan(profile, planned, "none");
  return 0;
}

}  // namespace sbx
