// The job in namespaces of the host's own kernel, and its files through the exporter.
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "base/failure.hpp"
#include "base/hooks.hpp"
#include "launcher/export/export_run.hpp"
#include "launcher/spawn/sandbox.hpp"

namespace sbx {
namespace {

ExportOrder order_for(const Plan& plan, int out) {
  struct statfs space {};
  check(fstatfs(out, &space), "examine /out");
  if ((space.f_flags & ST_RDONLY) == 0) fail("/out is not sealed");
  return export_order_for(plan, space.f_bfree == 0 || space.f_ffree == 0);
}

class NamespaceBackend : public Backend {
 public:
  explicit NamespaceBackend(AttemptContext& context) : context_(context), plan_(context.plan) {}

  void start() override {
    if (start_sandbox(context_, sandbox_)) context_.lifecycle.on({Event::Kind::kStarted});
  }

  void supervise() override {
    supervise_sandbox(context_, sandbox_, [this] {
      if (!plan_.export_rules.allow.empty()) export_.prepare();
    });
  }

  void prove_stop() override { prove_sandbox_stopped(context_, sandbox_); }

  void export_files() override {
    hooks::reach("launcher.seal");
    if (out_is_untouched()) {
      context_.result.verdict = verdict_for_empty_out(plan_.export_rules);
    } else {
      export_.run(order_for(plan_, sandbox_.out.get()), sandbox_.out.get());
    }
  }

  void release() override {
    export_.end();
    hooks::reach("launcher.release_storage");
    // With its processes gone, this is the last reference to the last of the job's mounts.
    sandbox_.out.reset();
    if (sandbox_.leave_cgroup) sandbox_.leave_cgroup();
  }

  [[nodiscard]] int spool() const override { return export_.spool(); }

 private:
  // A job that fakes this only keeps its own files from being looked at.
  [[nodiscard]] bool out_is_untouched() const {
    return plan_.input_directories.empty() &&
           stamp_of(sandbox_.out.get()) == sandbox_.out_as_planted;
  }

  AttemptContext& context_;
  const Plan& plan_;
  Sandbox sandbox_;
  ExportRun export_{context_, sandbox_.identity, "__exporter"};
};

}  // namespace

std::unique_ptr<Backend> make_namespace_backend(AttemptContext& context) {
  return std::make_unique<NamespaceBackend>(context);
}

}  // namespace sbx
