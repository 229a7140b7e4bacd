// What the HTTP server and the API say to each other.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "serve/model.hpp"
#include "serve/problem.hpp"

namespace sbx::serve {

using NamedValues = std::vector<std::pair<std::string, std::string>>;

struct RequestHead {
  std::string method;
  std::string path;
  NamedValues query;
  std::string authorization;
  Bytes declared_length = 0;  // 0 also for a chunked body
};

// Content that is fetched piece by piece, as the client takes it.
struct Download {
  Bytes length = 0;
  std::function<std::string(Bytes offset, Bytes length)> read;
};

struct Response {
  Status status = Status::kOk;
  std::string body;
  std::string content_type = "application/json";
  NamedValues headers;
  std::optional<Download> download;  // instead of `body`
};

// One request, from its head to its answer. A refusal is an answer, not an exception.
class Exchange {
 public:
  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() = default;

  // Whether the answer is settled, so that the rest of the body is of no use.
  [[nodiscard]] virtual bool refused() const = 0;
  [[nodiscard]] virtual bool authenticated() const = 0;
  // Whether respond() may wait for the disk or a process, and so must not run on the event loop.
  [[nodiscard]] virtual bool blocks() const = 0;
  virtual void receive(std::string_view bytes) = 0;
  virtual Response respond() = 0;
};

using Handler = std::function<std::unique_ptr<Exchange>(RequestHead)>;

}  // namespace sbx::serve
