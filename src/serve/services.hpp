// The parts of a running server, as the API and the scheduler see them.
#pragma once

#include "serve/activity.hpp"
#include "serve/db/queue.hpp"
#include "serve/db/records.hpp"
#include "serve/db/tenants.hpp"
#include "serve/runner/attempt_files.hpp"
#include "serve/runner/catalog.hpp"
#include "serve/runner/sandbox_tool.hpp"

namespace sbx::serve {

struct Services {
  Epoch epoch;
  Capacity capacity;
  Retention retention;
  Queue& queue;
  Records& records;
  Tenants& tenants;
  const SandboxTool& tool;
  Catalog& catalog;
  const AttemptFiles& files;
  Activity& activity;
};

}  // namespace sbx::serve
