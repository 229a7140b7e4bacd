// Linked into the sanitized programs that the integration tests run, and into nothing else.
//
// Init and the exporter can open no file, and their standard error reaches no test. So every report
// is also copied into a shared mapping of $SBX_TEST_SANITIZER_LOG, which each role inherits.
//
// It also takes away the three things under which a sanitizer cannot work: the filters of init and
// the exporter, the exporter's RLIMIT_AS, and its exec in a root that has no dynamic loader.
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

// As tests/integration/sanitizers.py reads it.
struct Log {
  std::uint64_t used;
  std::array<char, 1U << 20U> text;
};

Log* shared_log = nullptr;
std::array<char, 64> provocation{};  // a copy, since init wipes its environment
bool in_exporter = false;

// The positive control: SBX_TEST_PROVOKE=ROLE:BUG plants that bug in that role.
void misbehave_if_asked(const std::string& role) {
  const std::string_view asked = provocation.data();
  volatile int number = INT_MAX;
  if (asked == role + ":undefined") number = number + 1;
  if (asked == role + ":address") {
    const std::vector<char> bytes(1);
    const volatile char* const first = bytes.data();
    number = first[1] == 0 ? 0 : 1;
  }
  if (asked == role + ":thread") {
    std::atomic<bool> written = false;  // relaxed, so that it orders nothing for the sanitizer
    const std::jthread other([&] {
      number = 1;
      written.store(true, std::memory_order_relaxed);
    });
    while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
    number = 2;
  }
}

[[gnu::constructor]] void attach_to_test() {
  if (const char* path = std::getenv("SBX_TEST_SANITIZER_LOG")) {
    const int file = open(path, O_RDWR | O_CLOEXEC);
    void* const mapped = mmap(nullptr, sizeof(Log), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED) shared_log = static_cast<Log*>(mapped);
    close(file);
  }
  if (const char* asked = std::getenv("SBX_TEST_PROVOKE")) {
    std::string_view(asked).copy(provocation.data(), provocation.size() - 1);
  }
  misbehave_if_asked("start");
}

// The kernel ignores RLIMIT_RSS, so the limit is still set and read back.
int harmless(int resource) { return resource == RLIMIT_AS ? RLIMIT_RSS : resource; }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" {

const char* __asan_default_options() { return "handle_abort=1"; }
const char* __ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }
const char* __tsan_default_options() { return "halt_on_error=1"; }

// The leak check needs ptrace and /proc, which only the server is sure to have.
int __lsan_is_turned_off() {
  return std::string_view(program_invocation_short_name) == "sbx-serve" ? 0 : 1;
}

// It runs inside the sanitizer, so it may call nothing that is instrumented or intercepted.
[[gnu::no_sanitize("address", "undefined", "thread")]] void __sanitizer_on_print(const char* text) {
  if (shared_log == nullptr) return;
  auto* const kept = reinterpret_cast<char*>(&shared_log->text);
  for (; *text != '\0'; ++text) {
    const std::uint64_t at = __atomic_fetch_add(&shared_log->used, 1, __ATOMIC_RELAXED);
    if (at < sizeof shared_log->text) kept[at] = *text;
  }
}

int program_main(int count, char** arguments) __asm__("main");  // C++ may not name it

int __real_getrlimit64(int resource, rlimit* limit);
int __wrap_getrlimit64(int resource, rlimit* limit) {
  return __real_getrlimit64(harmless(resource), limit);
}

int __real_setrlimit64(int resource, const rlimit* limit);
int __wrap_setrlimit64(int resource, const rlimit* limit) {
  return __real_setrlimit64(harmless(resource), limit);
}

long __real_syscall(long number, ...);
long __wrap_syscall(long number, long first, long second, char** third, long fourth, long fifth,
                    long sixth) {
  if (number == SYS_seccomp && first == SECCOMP_SET_MODE_FILTER && second == 0) {
    misbehave_if_asked(in_exporter ? "exporter" : "init");
    return 0;  // the job's filter has a listener, and is loaded
  }
  if (number == SYS_execveat) {
    in_exporter = true;
    int count = 0;
    while (third[count] != nullptr) ++count;
    _exit(program_main(count, third));
  }
  return __real_syscall(number, first, second, third, fourth, fifth, sixth);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
