#pragma once

#include <memory>

#include "serve/store/database.hpp"
#include "serve/store/queue.hpp"

namespace sbx::serve {

std::unique_ptr<Queue> make_sqlite_queue(Database& database, Capacity capacity);

}  // namespace sbx::serve
