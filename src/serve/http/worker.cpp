#include "serve/http/worker.hpp"

#include <utility>

namespace sbx::serve {

Worker::~Worker() {
  add(nullptr);
  thread_.join();
}

void Worker::add(Call* call) {
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(call);
  }
  arrived_.notify_one();
}

std::vector<Call*> Worker::take_answered() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(answered_, {});
}

Call* Worker::next() {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, [&] { return !waiting_.empty(); });
  Call* call = waiting_.front();
  waiting_.pop_front();
  return call;
}

void Worker::run() {
  while (Call* call = next()) {
    call->response = call->exchange->respond();
    {
      const std::scoped_lock lock(mutex_);
      answered_.push_back(call);
    }
    done_.ring();
  }
}

}  // namespace sbx::serve
