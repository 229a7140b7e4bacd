// The memory in the job's pipes and FIFOs. A pipe is a ring of slots, each of which holds a page.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "sandbox/meter/buffers/amounts.hpp"
#include "sandbox/meter/job_processes.hpp"

namespace sbx {

class PipeBuffers {
 public:
  explicit PipeBuffers(int proc) : proc_(proc) {}

  // The argument of F_SETPIPE_SZ.
  void note_size(std::uint64_t wanted);
  // After a splice, or in packet mode, one byte can take a slot.
  void note_sparse() { sparse_ = true; }
  // After a splice that may have been from a socket, or may wait with a pipe locked.
  void note_unchecked_splice() { unchecked_ = true; }
  [[nodiscard]] std::uint64_t most_slots() const;

  // If that many were full.
  [[nodiscard]] std::uint64_t bound_for(std::uint64_t pipes) const;
  // Of those that the processes have open, and of `unseen` more. It looks into them only if they
  // could hold more than `room`.
  Held count(const std::vector<SampledProcess>& processes, std::uint64_t unseen,
             std::uint64_t room);

 private:
  using Identity = std::pair<std::uint64_t, std::uint64_t>;  // device and inode
  struct Table {
    Nanoseconds cpu = -1;  // of its process, when it was read
    std::vector<std::pair<int, Identity>> pipes;
    std::uint64_t unreadable = 0;
  };

  [[nodiscard]] Table read_table(const SampledProcess& process) const;
  // Empty if this descriptor cannot tell.
  std::optional<Held> look_into(int pipe);

  int proc_;
  Enlarged enlarged_;
  bool sparse_ = false;
  bool unchecked_ = false;
  std::optional<bool> empty_slots_hold_pages_;
  std::map<std::uint64_t, Table> tables_;  // by pid
};

}  // namespace sbx
