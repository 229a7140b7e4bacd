// The thread that answers the requests that block, one at a time and in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "serve/http/message.hpp"
#include "serve/support.hpp"

struct MHD_Connection;

namespace sbx::serve {

// One request on one connection. It belongs to the event loop, except while it is suspended.
struct Call {
  MHD_Connection* connection = nullptr;
  std::unique_ptr<Exchange> exchange;
  std::optional<Response> response;  // left by the worker
  bool body_unread = false;
  Bytes discarded = 0;
};

class Worker {
 public:
  // Rings `done` after each answer.
  explicit Worker(const Doorbell& done) : done_(done), thread_([this] { run(); }) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void add(Call* call);
  std::vector<Call*> take_answered();

 private:
  Call* next();
  void run();

  const Doorbell& done_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Call*> waiting_;  // a null ends the thread
  std::vector<Call*> answered_;
  std::thread thread_;
};

}  // namespace sbx::serve
