#include "serve/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::serve {
namespace {

constexpr int most_at_work = 48;
constexpr int idle_seconds = 120;

using Pairs = std::map<std::string, std::string, std::less<>>;

std::string_view value_in(const Pairs& pairs, std::string_view name) {
  const auto found = pairs.find(name);
  return found != pairs.end() ? found->second : std::string_view();
}

Pairs pairs_of(const evkeyvalq& list) {
  Pairs pairs;
  for (const evkeyval* item = list.tqh_first; item != nullptr; item = item->next.tqe_next) {
    const auto [found, is_new] = pairs.try_emplace(lower_case(item->key), item->value);
    if (!is_new) found->second.append(",").append(item->value);
  }
  return pairs;
}

std::optional<Request> read_request(evhttp_request* given) {
  const evhttp_uri* uri = evhttp_request_get_evhttp_uri(given);
  const char* path = evhttp_uri_get_path(uri);
  const char* query = evhttp_uri_get_query(uri);
  evkeyvalq parameters{};
  if (path == nullptr || evhttp_uri_get_host(uri) != nullptr ||
      evhttp_parse_query_str(query != nullptr ? query : "", &parameters) != 0) {
    return std::nullopt;
  }
  Request request = {evhttp_request_get_command(given) == EVHTTP_REQ_POST, path, pairs_of(parameters),
                     pairs_of(*evhttp_request_get_input_headers(given))};
  evhttp_clear_headers(&parameters);
  evbuffer* body = evhttp_request_get_input_buffer(given);
  request.body.resize(evbuffer_get_length(body));
  evbuffer_remove(body, request.body.data(), request.body.size());
  return request;
}

// libevent keeps a request until it is answered, even if its connection is gone.
void send(evhttp_request* request, const Response& response) {
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", response.type.c_str());
  for (const auto& [name, value] : response.headers) evhttp_add_header(headers, name.c_str(), value.c_str());
  if (evhttp_find_header(headers, "Content-Security-Policy") == nullptr) {
    evhttp_add_header(headers, "Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'");
  }
  for (const auto& [name, value] : {std::pair("Cache-Control", "no-store"),
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"Referrer-Policy", "no-referrer"},
                                    {"Cross-Origin-Resource-Policy", "same-origin"},
                                    {"Cross-Origin-Opener-Policy", "same-origin"}}) {
    evhttp_add_header(headers, name, value);
  }
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), response.body.data(), response.body.size());
  }
  evhttp_send_reply(request, response.status, nullptr, nullptr);
}

// libevent does not watch a connection while its request is being answered.
std::function<bool()> watch(evhttp_request* request) {
  const int socket =
      bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));
  return [own = std::make_shared<Fd>(fcntl(socket, F_DUPFD_CLOEXEC, 0))] {
    pollfd watched = {own->get(), POLLRDHUP};
    return poll(&watched, 1, 0) > 0;
  };
}

}  // namespace

std::string_view Request::parameter(std::string_view name) const { return value_in(parameters, name); }
std::string_view Request::header(std::string_view name) const { return value_in(headers, name); }

Response plain_text(int status, std::string message) {
  return {status, "text/plain; charset=utf-8", std::move(message)};
}

struct Server::State {
  struct Answer {
    State* state;
    evhttp_request* request;
    Response response;
  };

  std::unique_ptr<event_base, void (*)(event_base*)> base = {nullptr, event_base_free};
  std::unique_ptr<evhttp, void (*)(evhttp*)> http = {nullptr, evhttp_free};
  uint16_t port = 0;
  Handlers handlers;
  int at_work = 0;

  void work_on(evhttp_request* given, const Request& request) {
    const auto deliver = [](evutil_socket_t, short, void* own) {
      const std::unique_ptr<Answer> answer(static_cast<Answer*>(own));
      --answer->state->at_work;
      send(answer->request, answer->response);
    };
    event_base_once(base.get(), -1, EV_TIMEOUT, deliver, new Answer{this, given, handlers.in_thread(request)},
                    nullptr);
  }

  std::optional<Response> take(evhttp_request* given) {
    const evhttp_cmd_type method = evhttp_request_get_command(given);
    if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_POST) return plain_text(405, "Use GET or POST.");
    std::optional<Request> request = read_request(given);
    if (!request) return plain_text(400, "The request's path or query is malformed.");
    if (std::optional<Response> response = handlers.at_once(*request)) return response;
    if (at_work == most_at_work) {
      return plain_text(429, "The viewer has too many requests at once. Try again.");
    }
    request->is_abandoned = watch(given);
    std::thread([this, given, own = std::move(*request)] { work_on(given, own); }).detach();
    ++at_work;
    return std::nullopt;
  }
};

Server::Server(uint16_t port) : state_(std::make_unique<State>()) {
  evthread_use_pthreads();
  event_set_log_callback([](int, const char*) {});
  state_->base.reset(event_base_new());
  if (state_->base) state_->http.reset(evhttp_new(state_->base.get()));
  evhttp* http = state_->http.get();
  evhttp_bound_socket* bound =
      http != nullptr ? evhttp_bind_socket_with_handle(http, "127.0.0.1", port) : nullptr;
  if (bound == nullptr) {
    throw Error(
        text("cannot listen on port {}: {}. Choose another with --port, or leave that out for any free one.",
             port, errno_text(errno)));
  }
  const int socket = evhttp_bound_socket_get_fd(bound);
  const int on = 1;
  // Connections inherit it. Without it, the end of an answer may wait 40 ms for an acknowledgement.
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  state_->port = ntohs(address.sin_port);
  evhttp_set_max_headers_size(http, most_header_bytes);
  evhttp_set_max_body_size(http, most_body_bytes);
  evhttp_set_timeout(http, idle_seconds);
  evhttp_set_allowed_methods(http, UINT16_MAX);
}

Server::~Server() = default;

uint16_t Server::port() const { return state_->port; }

void Server::run(Handlers handlers, const std::function<void()>& on_ready) {
  state_->handlers = std::move(handlers);
  const auto take = [](evhttp_request* request, void* state) {
    try {
      if (const std::optional<Response> response = static_cast<State*>(state)->take(request)) {
        send(request, *response);
      }
    } catch (const std::exception& error) {
      send(request, plain_text(503, text("The viewer has run out of threads or memory: {}.", error.what())));
    }
  };
  evhttp_set_gencb(state_->http.get(), take, state_.get());
  event_base* base = state_->base.get();
  const auto stop = [](evutil_socket_t, short, void* own) {
    event_base_loopbreak(static_cast<event_base*>(own));
  };
  std::vector<std::unique_ptr<event, void (*)(event*)>> signals;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // As under nohup.
    if (number == SIGHUP && std::signal(number, SIG_IGN) == SIG_IGN) continue;
    event_add(signals.emplace_back(evsignal_new(base, number, stop, base), event_free).get(), nullptr);
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  on_ready();
  event_base_dispatch(base);
}

}  // namespace timeloom::serve
