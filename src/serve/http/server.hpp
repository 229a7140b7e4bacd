// HTTP through libmicrohttpd. One thread runs the event loop and answers reads, so a slow client
// costs a socket and nothing else. A second one runs the requests that block, in order.
#pragma once

#include <memory>

#include "base/fd.hpp"
#include "serve/http/message.hpp"

namespace sbx::serve {

class HttpServer {
 public:
  HttpServer(Fd listener, std::size_t connection_limit, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Finishes the requests that have arrived in full, and drops the others.
  ~HttpServer();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace sbx::serve
