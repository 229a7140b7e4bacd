// The table of routes. openapi.json describes it, and a test holds the two against each other.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "serve/http/message.hpp"
#include "serve/services.hpp"

namespace sbx::serve {

// A request that has passed its route's checks.
struct Request {
  Tenant tenant;
  std::vector<std::string> ids;  // what stood for the placeholders of the path
  NamedValues query;
  std::string body;
  Fd upload;
};

enum class Access { kAnyone, kTenant };
enum class Body { kNone, kJson, kUpload };
enum class Thread { kEventLoop, kWorker };

struct Route {
  std::string_view method;
  std::string_view path;
  std::string_view action;      // its name in the audit log, and its operationId
  std::string_view parameters;  // the query may hold these, separated by commas
  Access access;
  Body body;
  Thread thread;
  Response (*respond)(const Services& services, Request& request);
};

std::span<const Route> routes();

}  // namespace sbx::serve
