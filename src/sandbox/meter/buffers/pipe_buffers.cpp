#include "sandbox/meter/buffers/pipe_buffers.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "sandbox/meter/buffers/task_files.hpp"

namespace sbx {
namespace {

constexpr std::uint64_t kUsualSlots = 16;

// A pipe keeps up to two spare pages.
std::uint64_t pipe_size(std::uint64_t slots, std::uint64_t pages) {
  constexpr std::uint64_t kPerSlot = 64;
  return kBookkeeping + slots * kPerSlot + (pages + 2) * page_bytes();
}

bool has_slot_in_use(int read_end) {
  pollfd event{read_end, POLLIN};
  const timespec at_once{};
  return ppoll(&event, 1, &at_once, nullptr) < 0 || (event.revents & POLLIN) != 0;
}

// Older kernels keep the page of a write that faulted, and FIONREAD does not show it.
bool failed_write_takes_slot() {
  const Pipe pipe = make_pipe();
  void* unreadable = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const bool failed = write(pipe.write_end.get(), unreadable, 1) < 0;
  munmap(unreadable, 1);
  return !failed || has_slot_in_use(pipe.read_end.get());
}

}  // namespace

void PipeBuffers::note_size(std::uint64_t wanted) {
  const std::uint64_t slots = std::bit_ceil((wanted + page_bytes() - 1) / page_bytes());
  if (slots > kUsualSlots) enlarged_.add(slots);
}

std::uint64_t PipeBuffers::most_slots() const { return std::max(kUsualSlots, enlarged_.largest); }

std::uint64_t PipeBuffers::bound_for(std::uint64_t pipes) const {
  const std::uint64_t per_slot =
      unchecked_ ? std::max<std::uint64_t>(1, kSocketBlock / page_bytes()) : 1;
  const std::uint64_t large = std::min(pipes, enlarged_.count);
  return large * pipe_size(most_slots(), most_slots() * per_slot) +
         (pipes - large) * pipe_size(kUsualSlots, kUsualSlots * per_slot);
}

PipeBuffers::Table PipeBuffers::read_table(const SampledProcess& process) const {
  Table table{.cpu = process.cpu};
  TaskFiles files(proc_, process.memory_holder, process.status);
  const auto descriptors = files.list();
  if (!descriptors) return {.unreadable = labelled_number(process.status, "FDSize:").value_or(0)};
  for (const int descriptor : *descriptors) {
    const auto file = files.examine(descriptor);
    if (!file && errno != EBADF) ++table.unreadable;
    if (!file || !S_ISFIFO(file->stx_mode)) continue;
    table.pipes.push_back(
        {descriptor, {makedev(file->stx_dev_major, file->stx_dev_minor), file->stx_ino}});
  }
  return table;
}

std::optional<Held> PipeBuffers::look_into(int pipe) {
  int waiting = 0;
  const int capacity = fcntl(pipe, F_GETPIPE_SZ);
  if (capacity < 0 || ioctl(pipe, FIONREAD, &waiting) < 0) return std::nullopt;
  const auto bytes = static_cast<std::uint64_t>(waiting);
  const std::uint64_t slots = static_cast<std::uint64_t>(capacity) / page_bytes();
  // A write starts a new page only if it does not fit in the last.
  std::uint64_t pages = sparse_ ? bytes : std::min(bytes, 2 * bytes / page_bytes() + 2);

  if (!empty_slots_hold_pages_) empty_slots_hold_pages_ = failed_write_takes_slot();
  if (*empty_slots_hold_pages_) {
    if (bytes == 0 && (fcntl(pipe, F_GETFL) & O_ACCMODE) == O_WRONLY) return std::nullopt;
    if (bytes > 0 || has_slot_in_use(pipe)) pages = slots;
  }
  return Held{kBookkeeping + bytes, pipe_size(slots, std::min(slots, pages))};
}

Held PipeBuffers::count(const std::vector<SampledProcess>& processes, std::uint64_t unseen,
                        std::uint64_t room) {
  std::map<std::uint64_t, Table> earlier = std::exchange(tables_, {});
  std::set<Identity> unknown;
  for (const SampledProcess& process : processes) {
    // The filter lets no two processes share a table, so it stays as it is until its process runs.
    Table& table = tables_[process.pid] = std::move(earlier[process.pid]);
    if (table.cpu != process.cpu) table = read_table(process);
    for (const auto& [descriptor, identity] : table.pipes) unknown.insert(identity);
    unseen += table.unreadable;
  }
  const std::uint64_t most = bound_for(unknown.size() + unseen);
  if (most <= room || unchecked_) return {0, most};

  Held held;
  std::set<Identity> unanswered;  // as opposed to closed since
  for (const SampledProcess& process : processes) {
    TaskFiles files(proc_, process.memory_holder, process.status);
    for (const auto& [descriptor, identity] : tables_[process.pid].pipes) {
      if (!unknown.contains(identity)) continue;
      const Fd pipe = files.borrow(descriptor);
      if (!pipe && errno == EBADF) continue;
      const bool same = pipe && fcntl(pipe.get(), F_GETPIPE_SZ) > 0 &&
                        status_of(pipe.get()).st_ino == identity.second;
      if (const auto content = same ? look_into(pipe.get()) : std::nullopt) {
        held += *content;
        unknown.erase(identity);
        unanswered.erase(identity);
      } else {
        unanswered.insert(identity);
      }
    }
  }
  return held += {0, bound_for(unanswered.size() + unseen)};
}

}  // namespace sbx
