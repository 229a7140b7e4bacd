// One pass of a sealed source through the exporter, and of its records through the receiver.
#pragma once

#include <exception>
#include <optional>
#include <string>

#include "launcher/backend.hpp"
#include "launcher/export/export_receiver.hpp"
#include "launcher/spawn/confined_helper.hpp"
#include "protocol/export/order.hpp"

namespace sbx {

ExportOrder export_order_for(const Plan& plan, bool out_full);

class ExportRun {
 public:
  // `role` is the subcommand that the exporter runs, as the host user `identity`.
  ExportRun(AttemptContext& context, const HostIdentity& identity, std::string role)
      : context_(context), identity_(identity), role_(std::move(role)) {}

  // Optional: starts the exporter ahead of its order.
  void prepare();
  // Sets the attempt's verdict, unless it is cancelled meanwhile.
  void run(const ExportOrder& order, int source);
  // Throws unless the exporter is gone.
  void end();

  [[nodiscard]] int spool() const { return receiver_ ? receiver_->spool() : -1; }

 private:
  void start();

  AttemptContext& context_;
  const HostIdentity& identity_;
  std::string role_;
  std::optional<ExporterProcess> exporter_;
  std::exception_ptr failure_;  // of prepare()
  std::optional<ExportReceiver> receiver_;
};

}  // namespace sbx
