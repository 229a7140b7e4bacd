// The seam between the lifecycle and a way of isolating a job. A backend takes a Plan, and gives
// back a proved stop and validated bytes.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "launcher/attempt_result.hpp"
#include "launcher/cancellation.hpp"
#include "launcher/lifecycle.hpp"
#include "launcher/streams/console.hpp"
#include "protocol/plan.hpp"
#include "state/journal.hpp"

namespace sbx {

// What an attempt that holds a slot lends to its backend.
struct AttemptContext {
  const Plan& plan;
  Lifecycle& lifecycle;
  AttemptResult& result;
  Journal& journal;
  Console& console;
  const CancelSignals& signals;
  cpu_set_t cpus;
  Nanoseconds hard_deadline;

  // The signal that has cancelled the attempt, or 0. The first is journalled and becomes an event.
  std::function<int()> cancelled;
  // Puts the attempt's start on disk. Call it while something else is being set up, and before
  // the job may run.
  std::function<void()> record_start;
  // Does early what a delivery would have to wait for. Optional, and it never throws.
  std::function<void()> prepare_delivery = [] {};

  [[nodiscard]] Nanoseconds deadline_for(Nanoseconds budget) const {
    return std::min(now() + budget, hard_deadline);
  }
  void mark(std::string_view phase) const { result.timeline.emplace_back(phase, now()); }
};

// One function for each Step. Each tells the lifecycle what happened, or throws. They are called
// in this order; a failure skips some, but never prove_stop or, once that has passed, release.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual void start() = 0;
  virtual void supervise() = 0;
  // Throws unless no process of the job is left.
  virtual void prove_stop() = 0;
  // Sets result.verdict, unless the attempt is cancelled meanwhile.
  virtual void export_files() = 0;
  // Ends the exporter and drops the job's storage. Throws unless both are gone. What the journal
  // names is removed and checked after it.
  virtual void release() = 0;
  // Holds the accepted bytes, also after release.
  [[nodiscard]] virtual int spool() const = 0;
};

using BackendFactory = std::function<std::unique_ptr<Backend>(AttemptContext&)>;

std::unique_ptr<Backend> make_namespace_backend(AttemptContext& context);

}  // namespace sbx
