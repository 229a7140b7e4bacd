#include "launcher/export/export_run.hpp"

#include <array>

#include "base/failure.hpp"
#include "base/hooks.hpp"
#include "launcher/spawn/placement.hpp"

namespace sbx {

ExportOrder export_order_for(const Plan& plan, bool out_full) {
  ExportOrder order{.rules = plan.export_rules,
                    .planted_directories = plan.input_directories,
                    .out_full = out_full};
  for (const Input& input : plan.inputs) {
    if (input.linked) order.planted_links.push_back(input.name);
  }
  return order;
}

void ExportRun::prepare() {
  try {
    start();
  } catch (const Failure&) {  // no reason to end the job, whose files may never be needed
    failure_ = std::current_exception();
  }
}

void ExportRun::start() {
  hooks::reach("launcher.start_exporter");
  exporter_.emplace(context_.plan.export_rules, std::vector<std::string>{"sbx-exec", role_});
  const Child& child = exporter_->child();
  move_off(child.pid(), context_.cpus);
  context_.journal.note_process("exporter",
                                identify(child.pid(), proc_directory_of(child.pidfd())));
  exporter_->admit(identity_);
}

void ExportRun::run(const ExportOrder& order, int source) {
  const Nanoseconds deadline = context_.deadline_for(context_.plan.budgets.exporting);
  if (failure_) std::rethrow_exception(failure_);
  if (!exporter_) start();
  receiver_.emplace(order.rules);
  exporter_->order(encode_order(order), source);

  move_off(exporter_->child().pid(), current_cpu());
  hooks::reach("launcher.receive");
  static std::array<char, 256U << 10U> buffer;  // static, so that only what is used is touched
  for (;;) {
    std::array<pollfd, 2> watched = {
        {{exporter_->records(), POLLIN}, {context_.signals.descriptor(), POLLIN}}};
    const timespec timeout = to_timespec(deadline - now());
    check(TEMP_FAILURE_RETRY(ppoll(watched.data(), watched.size(), &timeout, nullptr)), "wait");
    if (watched[1].revents != 0 && context_.cancelled() != 0) return;
    if (now() > deadline) fail("the exporter did not finish in time; raise lifecycle.export");
    if (watched[0].revents == 0) continue;
    const ssize_t size = check(read(exporter_->records(), buffer.data(), buffer.size()),
                               "read the exporter's records");
    if (size == 0) break;
    receiver_->feed({buffer.data(), static_cast<std::size_t>(size)});
  }
  exporter_->require_success(deadline);
  context_.result.verdict = receiver_->finish();
}

void ExportRun::end() {
  if (exporter_ && !exporter_->child().kill_and_reap(context_.plan.budgets.cleanup)) {
    fail("the exporter did not end within lifecycle.cleanup");
  }
}

}  // namespace sbx
