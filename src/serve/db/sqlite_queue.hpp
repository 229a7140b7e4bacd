#pragma once

#include <memory>

#include "serve/db/database.hpp"
#include "serve/db/queue.hpp"

namespace sbx::serve {

// A lease is held only within its epoch, so `lease_clock` need not outlast the process.
std::unique_ptr<Queue> make_sqlite_queue(Database& database, Capacity capacity,
                                         Database::Clock lease_clock = steady_clock);

}  // namespace sbx::serve
