// The launcher's side of the exporter. It can start while the job runs, because it gets nothing to
// read until it is given its order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process/child.hpp"
#include "launcher/spawn/host_identity.hpp"
#include "protocol/channel.hpp"
#include "protocol/export/rules.hpp"

namespace sbx {

class ExporterProcess {
 public:
  // `arguments` choose the role that sbx-exec takes when it is executed again.
  ExporterProcess(const ExportRules& rules, const std::vector<std::string>& arguments);

  Child& child() { return *child_; }

  // Lets it go on, as the job's host uid, which can read the job's files whatever their mode.
  void admit(const HostIdentity& identity);
  void order(std::string_view encoded_order, int directory) const;

  // Where its records come out.
  [[nodiscard]] int records() const { return records_.get(); }
  // Throws, with the start of its log, unless it exits 0 by `deadline`.
  void require_success(Nanoseconds deadline);

 private:
  Channel orders_;
  Fd records_;
  Fd log_;
  std::optional<Child> child_;
};

}  // namespace sbx
