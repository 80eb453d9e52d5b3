// A small HTTP server on the loopback interface. libevent parses, and each request gets a thread of its own.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace timeloom::serve {

inline constexpr size_t most_header_bytes = 32 << 10;
inline constexpr size_t most_body_bytes = 1 << 20;

struct Request {
  bool is_post = false;
  std::string path;
  std::map<std::string, std::string, std::less<>> parameters;
  // Their names are in lower case. The values of one that repeats are joined with commas.
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;
  // Whether the client has hung up, which is how the page cancels.
  std::function<bool()> is_abandoned;

  // "" for one that is absent.
  std::string_view parameter(std::string_view name) const;
  std::string_view header(std::string_view name) const;
};

struct Response {
  int status = 200;
  std::string type;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
};

Response plain_text(int status, std::string message);

class Server {
 public:
  struct Handlers {
    // On the server's own thread, so it must be quick. What it answers takes no thread, and no place.
    std::function<std::optional<Response>(const Request&)> at_once;
    // It must not throw.
    std::function<Response(const Request&)> in_thread;
  };

  // Port 0 is any that is free. Throws Error if it cannot listen.
  explicit Server(uint16_t port);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  uint16_t port() const;
  // Until SIGINT, SIGTERM or SIGHUP. Threads may still be at work afterwards. `on_ready` is called once those
  // signals are caught.
  void run(Handlers handlers, const std::function<void()>& on_ready);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace timeloom::serve
