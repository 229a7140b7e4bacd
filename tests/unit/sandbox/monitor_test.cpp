#include <sys/socket.h>

#include "base/process/process_stat.hpp"
#include "catch.hpp"
#include "sandbox/meter/buffers/socket_buffers.hpp"
#include "sandbox/meter/cpu_ledger.hpp"
#include "sandbox/meter/process_memory.hpp"

namespace {

constexpr sbx::CpuLedger::Process kParent = {2, 100};
constexpr sbx::CpuLedger::Process kChild = {3, 100};
constexpr sbx::Nanoseconds kMs = sbx::kMillisecond;

}  // namespace

TEST_CASE("a child that was waited for counts once") {
  sbx::CpuLedger ledger;
  CHECK(ledger.total_after({{kParent, {10 * kMs}}, {kChild, {500 * kMs}}}) == 510 * kMs);
  CHECK(ledger.total_after({{kParent, {10 * kMs, 520 * kMs}}}) == 530 * kMs);
}

TEST_CASE("a child that is claimed one sample late counts once") {
  sbx::CpuLedger ledger;
  ledger.total_after({{kParent, {}}, {kChild, {500 * kMs}}});
  CHECK(ledger.total_after({{kParent, {}}}) == 500 * kMs);
  CHECK(ledger.total_after({{kParent, {0, 500 * kMs}}}) == 500 * kMs);
}

TEST_CASE("a child that nobody waited for is kept, and later children cannot cancel it") {
  sbx::CpuLedger ledger;
  ledger.total_after({{kParent, {}}, {kChild, {500 * kMs}}});
  ledger.total_after({{kParent, {}}});
  CHECK(ledger.total_after({{kParent, {}}}) == 500 * kMs);
  CHECK(ledger.total_after({{kParent, {0, 400 * kMs}}}) >= 880 * kMs);
}

TEST_CASE("a reused pid is another process") {
  sbx::CpuLedger ledger;
  ledger.total_after({{kChild, {500 * kMs}}});
  CHECK(ledger.total_after({{{3, 200}, {100 * kMs}}}) == 600 * kMs);
}

TEST_CASE("a process's name cannot forge its stat fields") {
  const auto stat = sbx::parse_process_stat(
      "7 (a) Z 9 9 9) S 2 7 7 0 -1 0 0 0 0 0 1 1 30 12 20 0 4 0 8888 0 0\n");
  REQUIRE(stat);
  CHECK(stat->state == 'S');
  CHECK(stat->parent == 2);
  CHECK(stat->children_ticks == 42);
  CHECK(stat->threads == 4);
  CHECK(stat->start_time == 8888);
}

TEST_CASE("a socket that is counted but not listed is taken as a full sender") {
  constexpr std::uint64_t kSize = 200'000;
  const sbx::UnixSocket listener{.type = SOCK_STREAM, .listens = true, .waiting = 1};
  const sbx::UnixSocket client{.type = SOCK_STREAM, .peer_unlisted = true, .allocated = 768};
  CHECK(sbx::queued_in({listener, client}, 3, {kSize}).most == 768);
  CHECK(sbx::queued_in({listener}, 3, {kSize}).most > kSize);
  CHECK(sbx::queued_in({}, 3, {kSize}).most > 3 * kSize);

  // A client that has shut itself down does not account for the closed one beside it.
  const sbx::UnixSocket shut{.type = SOCK_STREAM, .peer_unlisted = true, .shut_down = true};
  const sbx::UnixSocket two_waiting{.type = SOCK_STREAM, .listens = true, .waiting = 2};
  CHECK(sbx::queued_in({two_waiting, shut}, 5, {kSize}).most > kSize);
}

TEST_CASE("only as many closed senders are taken as large as were ever enlarged") {
  const sbx::UnixSocket listener{.type = SOCK_STREAM, .listens = true, .waiting = 10};
  const std::uint64_t usual = sbx::queued_in({listener}, 21, {1000}).most;
  CHECK(sbx::queued_in({listener}, 21, {1000, {2, 9000}}).most == usual + 16'000);
  CHECK(sbx::queued_in({listener}, 21, {1000, {50, 9000}}).most == usual + 80'000);
}

TEST_CASE("shared anonymous memory counts as far as it was touched, and a tmpfs file not twice") {
  const auto kibibytes_after_touching = [](std::uint64_t touched) {
    sbx::MemoryCensus census(1024 * touched);
    for (int process = 0; process < 2; ++process) {
      census.add_mappings(
          "7f00-7f10 rw-s 0 00:01 5   /dev/zero (deleted)\nSize: 500 kB\nPss: 20 kB\n"
          "Pss_Dirty: 20 kB\n7f20-7f30 rw-s 0 00:2b 9   /dev/shm/pool\nSize: 9000 kB\nPss: 9000 "
          "kB\n");
    }
    return census.total() / 1024;
  };
  CHECK(kibibytes_after_touching(1) == 40);
  CHECK(kibibytes_after_touching(300) == 300);
  CHECK(kibibytes_after_touching(8000) == 500);
}
