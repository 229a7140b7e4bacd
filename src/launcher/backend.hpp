// The seam between the lifecycle and a way of isolating a job. A backend takes a Plan, and gives
// back a proved stop and validated bytes.
#pragma once

#include <memory>

#include "launcher/attempt_context.hpp"

namespace sbx {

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

}  // namespace sbx
