#include "serve/http/server.hpp"

#include <microhttpd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/failure.hpp"
#include "serve/http/sockets.hpp"
#include "serve/http/worker.hpp"
#include "serve/support.hpp"

namespace sbx::serve {
namespace {

constexpr unsigned kIdleSeconds = 30;
constexpr unsigned kClosingConnections = 32;      // shut down by the roster, and not yet closed
constexpr Bytes kMostDiscarded = 64 * kMebibyte;  // of a chunked body that has been refused
constexpr std::size_t kDownloadStep = 64 * kKibibyte;

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

std::string header_of(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value != nullptr ? value : "";
}

MHD_Result collect_parameter(void* query, MHD_ValueKind /*kind*/, const char* name,
                             std::size_t name_length, const char* value, std::size_t value_length) {
  if (name_length == 0) return MHD_YES;
  static_cast<NamedValues*>(query)->emplace_back(
      std::string(name, name_length), value != nullptr ? std::string(value, value_length) : "");
  return MHD_YES;
}

RequestHead read_head(MHD_Connection* connection, const char* method, const char* path) {
  RequestHead head{
      .method = method,
      .path = path,
      .authorization = header_of(connection, "Authorization"),
      .declared_length = whole_number(header_of(connection, "Content-Length")).value_or(0)};
  MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, collect_parameter, &head.query);
  return head;
}

ssize_t read_download(void* download, std::uint64_t offset, char* buffer, std::size_t room) {
  try {
    const std::string bytes = static_cast<Download*>(download)->read(static_cast<Bytes>(offset),
                                                                     static_cast<Bytes>(room));
    if (!bytes.empty()) return static_cast<ssize_t>(bytes.copy(buffer, room));
  } catch (const std::exception& error) {
    log("{}", error.what());
  }
  return MHD_CONTENT_READER_END_WITH_ERROR;
}

MHD_Response* create_reply(Response& response) {
  if (!response.download) {
    return MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                           MHD_RESPMEM_MUST_COPY);
  }
  auto download = std::make_unique<Download>(std::move(*response.download));
  MHD_Response* reply = MHD_create_response_from_callback(
      download->length, kDownloadStep, read_download, download.get(),
      [](void* owned) { delete static_cast<Download*>(owned); });
  if (reply != nullptr) std::ignore = download.release();
  return reply;
}

MHD_Result send_response(MHD_Connection* connection, Response response) {
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> reply(create_reply(response),
                                                                     MHD_destroy_response);
  if (!reply) return MHD_NO;
  if (!response.content_type.empty()) {
    response.headers.emplace_back("Content-Type", response.content_type);
  }
  for (const auto& [name, value] : response.headers) {
    if (MHD_add_response_header(reply.get(), name.c_str(), value.c_str()) != MHD_YES) return MHD_NO;
  }
  return MHD_queue_response(connection, static_cast<unsigned>(response.status), reply.get());
}

class Loop {
 public:
  Loop(Fd listener, std::size_t connection_limit, Handler handler)
      : handler_(std::move(handler)), roster_(connection_limit) {
    daemon_ = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, nullptr, nullptr, on_request, this,  //
        MHD_OPTION_LISTEN_SOCKET, listener.release(),                                     //
        MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(connection_limit) + kClosingConnections,
        MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,        //
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,  //
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, this, MHD_OPTION_END);
    if (daemon_ == nullptr) fail("cannot start the HTTP server");
    thread_ = std::thread([this] { run(); });
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() {
    stopping_ = true;
    doorbell_.ring();
    thread_.join();
    MHD_stop_daemon(daemon_);
  }

 private:
  void run() {
    // The daemon must not be stopped while it has a suspended connection.
    while (!stopping_ || suspended_ > 0) {
      const bool rung = wait_for_events();
      if (rung) resume_answered();
      lingering_.discard_input();
      MHD_run(daemon_);
    }
    MHD_run(daemon_);  // sends the last answers
  }

  bool wait_for_events() {
    const int events = MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    std::vector<pollfd> watched{{.fd = doorbell_.descriptor(), .events = POLLIN},
                                {.fd = events, .events = POLLIN}};
    lingering_.watch(watched);
    MHD_UNSIGNED_LONG_LONG timeout = kIdleSeconds * 1000ULL;
    MHD_get_timeout(daemon_, &timeout);
    if (!lingering_.empty()) timeout = std::min(timeout, 1000ULL);
    poll(watched.data(), watched.size(), static_cast<int>(timeout));
    return watched.front().revents != 0;
  }

  void resume_answered() {
    doorbell_.clear();
    for (const Call* call : worker_.take_answered()) {
      MHD_resume_connection(call->connection);
      --suspended_;
    }
  }

  MHD_Result begin(Call& call, RequestHead head) {
    const bool has_body =
        head.declared_length > 0 || !header_of(call.connection, "Transfer-Encoding").empty();
    call.exchange = handler_(std::move(head));
    if (call.exchange->authenticated()) roster_.note_authenticated(socket_of(call.connection));
    // An answer at this stage closes the connection, which is worth it only to escape a body.
    call.body_unread = has_body && call.exchange->refused();
    return call.body_unread ? send_response(call.connection, call.exchange->respond()) : MHD_YES;
  }

  MHD_Result receive(Call& call, std::string_view bytes) {
    if (call.exchange->refused()) {  // the library cannot answer in the middle of a body
      call.discarded += std::ssize(bytes);
      return call.discarded > kMostDiscarded ? MHD_NO : MHD_YES;
    }
    if (call.exchange->authenticated()) roster_.note_authenticated(socket_of(call.connection));
    call.exchange->receive(bytes);
    return MHD_YES;
  }

  MHD_Result answer(Call& call) {
    if (call.response) return send_response(call.connection, std::move(*call.response));
    if (!call.exchange->blocks()) return send_response(call.connection, call.exchange->respond());
    if (stopping_) return MHD_NO;
    MHD_suspend_connection(call.connection);
    ++suspended_;
    worker_.add(&call);
    return MHD_YES;
  }

  // Called once for the head, once for each piece of the body, and once more at its end.
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* bytes,
                               std::size_t* length, void** state) {
    Loop& loop = *static_cast<Loop*>(self);
    try {
      if (*state == nullptr) {
        auto* call = new Call{.connection = connection};  // until on_completed
        *state = call;
        return loop.begin(*call, read_head(connection, method, path));
      }
      Call& call = *static_cast<Call*>(*state);
      if (*length > 0) return loop.receive(call, {bytes, std::exchange(*length, 0)});
      return loop.answer(call);
    } catch (const std::exception& error) {
      log("{}", error.what());
      return MHD_NO;
    }
  }

  static void on_completed(void* self, MHD_Connection* connection, void** state,
                           MHD_RequestTerminationCode /*reason*/) {
    const std::unique_ptr<Call> call(static_cast<Call*>(std::exchange(*state, nullptr)));
    if (call && call->body_unread) static_cast<Loop*>(self)->lingering_.add(socket_of(connection));
  }

  static void on_connection(void* self, MHD_Connection* connection, void** /*state*/,
                            MHD_ConnectionNotificationCode event) {
    ConnectionRoster& roster = static_cast<Loop*>(self)->roster_;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
      roster.add(socket_of(connection));
    } else {
      roster.remove(socket_of(connection));
    }
  }

  Handler handler_;
  ConnectionRoster roster_;
  LingeringSockets lingering_;
  Doorbell doorbell_;
  Worker worker_{doorbell_};
  std::size_t suspended_ = 0;
  std::atomic<bool> stopping_ = false;
  MHD_Daemon* daemon_ = nullptr;
  std::thread thread_;
};

}  // namespace

void serve_http(Fd listener, std::size_t connection_limit, Handler handler,
                const std::function<void()>& meanwhile) {
  Loop loop(std::move(listener), connection_limit, std::move(handler));
  meanwhile();
}

}  // namespace sbx::serve
