#include "launcher/export/export_run.hpp"

#include "base/hooks.hpp"
#include "base/process/identity.hpp"
#include "launcher/spawn/placement.hpp"

namespace sbx {

// 5 CPU-seconds and 64 MiB, and more only where the rules admit more than those would serve.
HelperRole exporter_role(const ExportRules& rules) {
  constexpr std::uint64_t kMiB = 1U << 20U;
  // A line's buffer grows by doubling, and one of its cells may be copied.
  const std::uint64_t memory = 48 * kMiB + 3 * std::min(rules.csv.max_line, rules.max_file_size);
  return {.name = "exporter",
          .id = kExporterId,
          .cpu_seconds = std::max<std::uint64_t>(5, rules.max_total / (10 * kMiB)),
          .memory = std::max(64 * kMiB, memory)};
}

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
  exporter_.emplace(exporter_role(context_.plan.export_rules));
  const Child& child = exporter_->child();
  move_off(child.pid(), context_.cpus(context_.plan.limits.cpus));
  context_.journal->note_process("exporter",
                                 identify(child.pid(), proc_directory_of(child.pidfd())));
  exporter_->admit(identity_);
}

void ExportRun::run(const ExportOrder& order, int source) {
  const Deadline deadline = context_.deadline_for("export", context_.plan.budgets.exporting);
  if (failure_) std::rethrow_exception(failure_);
  if (!exporter_) start();
  receiver_.emplace(order.rules);
  exporter_->order(encode(order), source);

  move_off(exporter_->child().pid(), current_cpu());
  hooks::reach("launcher.receive");
  PollSet polls = context_.polls();
  exporter_->register_with(polls, [this](std::string_view bytes) { receiver_->feed(bytes); });
  const auto cancelled = [&] { return context_.cancelled_by() != 0; };
  context_.serve_until(
      polls, [&] { return exporter_->has_said_all() || cancelled(); }, deadline.at);
  if (cancelled()) return;
  exporter_->require_success(deadline);
  context_.result.verdict = receiver_->finish();
}

void ExportRun::end() {
  if (exporter_) exporter_->prove_stopped(context_.plan.budgets.cleanup);
}

}  // namespace sbx
