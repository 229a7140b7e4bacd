// The job in namespaces of the host's own kernel, and its files through the exporter.
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include <array>

#include "base/failure.hpp"
#include "base/hooks.hpp"
#include "launcher/export_receiver.hpp"
#include "launcher/exporter_process.hpp"
#include "launcher/sandbox.hpp"
#include "protocol/export_order.hpp"

namespace sbx {
namespace {

ExportOrder order_for(const Plan& plan, int out) {
  struct statfs space {};
  check(fstatfs(out, &space), "examine /out");
  if ((space.f_flags & ST_RDONLY) == 0) fail("/out is not sealed");
  ExportOrder order{.rules = plan.export_rules,
                    .planted_directories = plan.input_directories,
                    .out_full = space.f_bfree == 0 || space.f_ffree == 0};
  for (const Input& input : plan.inputs) {
    if (input.linked) order.planted_links.push_back(input.name);
  }
  return order;
}

class NamespaceBackend : public Backend {
 public:
  explicit NamespaceBackend(AttemptContext& context) : context_(context), plan_(context.plan) {}

  void start() override {
    if (start_sandbox(context_, sandbox_)) context_.lifecycle.on({Event::Kind::kStarted});
  }

  void supervise() override {
    supervise_sandbox(context_, sandbox_, [this] {
      try {
        if (!plan_.export_rules.allow.empty()) start_exporter();
      } catch (const Failure&) {  // no reason to end the job, whose files may never be needed
        exporter_failure_ = std::current_exception();
      }
    });
  }

  void prove_stop() override { prove_sandbox_stopped(context_, sandbox_); }

  void export_files() override {
    hooks::reach("launcher.seal");
    const std::optional<ExportVerdict> verdict =
        out_is_untouched() ? verdict_for_empty_out(plan_.export_rules) : run_exporter();
    if (verdict) context_.result.verdict = *verdict;
  }

  void release() override {
    if (exporter_ && !exporter_->child().kill_and_reap(plan_.budgets.cleanup)) {
      fail("the exporter did not end within lifecycle.cleanup");
    }
    hooks::reach("launcher.release_storage");
    // With its processes gone, this is the last reference to the last of the job's mounts.
    sandbox_.out.reset();
    if (sandbox_.leave_cgroup) sandbox_.leave_cgroup();
  }

  [[nodiscard]] int spool() const override { return receiver_ ? receiver_->spool() : -1; }

 private:
  // A job that fakes this only keeps its own files from being looked at.
  [[nodiscard]] bool out_is_untouched() const {
    return plan_.input_directories.empty() &&
           stamp_of(sandbox_.out.get()) == sandbox_.out_as_planted;
  }

  void start_exporter() {
    hooks::reach("launcher.start_exporter");
    exporter_.emplace(plan_.export_rules, std::vector<std::string>{"sbx-exec", "__exporter"});
    const Child& child = exporter_->child();
    context_.journal.note_process("exporter",
                                  identify(child.pid(), proc_directory_of(child.pidfd())));
    exporter_->admit(sandbox_.identity);
  }

  std::optional<ExportVerdict> run_exporter() {
    const Nanoseconds deadline = context_.deadline_for(plan_.budgets.exporting);
    if (exporter_failure_) std::rethrow_exception(exporter_failure_);
    if (!exporter_) start_exporter();
    receiver_.emplace(plan_.export_rules);
    exporter_->order(encode_order(order_for(plan_, sandbox_.out.get())), sandbox_.out.get());

    hooks::reach("launcher.receive");
    static std::array<char, 256U << 10U> buffer;  // static, so that only what is used is touched
    for (;;) {
      std::array<pollfd, 2> watched = {
          {{exporter_->records(), POLLIN}, {context_.signals.descriptor(), POLLIN}}};
      const timespec timeout = to_timespec(deadline - now());
      check(TEMP_FAILURE_RETRY(ppoll(watched.data(), watched.size(), &timeout, nullptr)), "wait");
      if (watched[1].revents != 0 && context_.cancelled() != 0) return std::nullopt;
      if (now() > deadline) fail("the exporter did not finish in time; raise lifecycle.export");
      if (watched[0].revents == 0) continue;
      const ssize_t size = check(read(exporter_->records(), buffer.data(), buffer.size()),
                                 "read the exporter's records");
      if (size == 0) break;
      receiver_->feed({buffer.data(), static_cast<std::size_t>(size)});
    }
    exporter_->require_success(deadline);
    return receiver_->finish();
  }

  AttemptContext& context_;
  const Plan& plan_;
  Sandbox sandbox_;
  std::optional<ExporterProcess> exporter_;
  std::exception_ptr exporter_failure_;
  std::optional<ExportReceiver> receiver_;
};

}  // namespace

std::unique_ptr<Backend> make_namespace_backend(AttemptContext& context) {
  return std::make_unique<NamespaceBackend>(context);
}

}  // namespace sbx
