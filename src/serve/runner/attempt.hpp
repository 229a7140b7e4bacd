// One run of sbx-exec for one lease: its files go in, and its result comes out.
#pragma once

#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "base/process/child.hpp"
#include "serve/services.hpp"

namespace sbx::serve {

class Attempt {
 public:
  // Throws if nothing was started; a Problem's text is for the tenant.
  Attempt(const Services& services, const Assignment& assignment);

  [[nodiscard]] const Lease& lease() const { return lease_; }
  // Readable once the launcher has ended.
  [[nodiscard]] int descriptor() const { return launcher_->pidfd(); }
  [[nodiscard]] Milliseconds age() const { return (now() - started_) / kMillisecond; }
  // sbx-exec enforces the deadline. This is for a launcher that is stuck or suspended.
  [[nodiscard]] bool overdue() const;
  void cancel();

  // Nothing if sbx-exec had no slot, and so ran nothing. Throws if there is no result to trust.
  std::optional<Result> collect();

 private:
  [[nodiscard]] std::string stage(const StoredFile& file, const std::string& name) const;
  [[nodiscard]] NewFile verified_artifact(const FileFacts& facts) const;
  [[nodiscard]] NewFile job_log(const FileFacts& facts) const;

  const Services& services_;
  Lease lease_;
  std::string runtime_;
  const ServedProfile* profile_;
  std::string pinned_executable_;
  Nanoseconds started_ = now();
  bool cancelled_ = false;
  std::unique_ptr<TiedChild> launcher_;
};

}  // namespace sbx::serve
