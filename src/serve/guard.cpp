#include "serve/guard.h"

#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace timeloom::serve {
namespace {

bool is_loopback(std::string_view host) {
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && parse_integer(host.substr(colon + 1))) host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]";
}

// In a time that does not tell how much of it was right.
bool is_same_secret(std::string_view given, std::string_view secret) {
  if (given.size() != secret.size()) return false;
  int difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= given[i] ^ secret[i];
  return difference == 0;
}

}  // namespace

std::string new_token() {
  std::array<char, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    throw Error("cannot get random bytes for the viewer's token: " + errno_text(errno));
  }
  return in_hexadecimal({bytes.data(), bytes.size()});
}

std::optional<Response> refuse_stranger(const Request& request) {
  const std::string host = lower_case(request.header("host"));
  if (!is_loopback(host)) {
    return plain_text(403,
                      "The viewer answers only as 127.0.0.1 or localhost. From another machine, use ssh -L.");
  }
  if (request.headers.contains("origin") && lower_case(request.header("origin")) != "http://" + host) {
    return plain_text(403, "The viewer answers only its own page.");
  }
  return std::nullopt;
}

std::optional<Response> refuse_without_token(const Request& request, std::string_view token) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view header = request.header("authorization");
  if (is_same_secret(header.starts_with(scheme) ? header.substr(scheme.size()) : request.parameter("token"),
                     token)) {
    return std::nullopt;
  }
  return plain_text(401,
                    "The token is missing or wrong. Open the whole address that `timeloom view` printed.");
}

}  // namespace timeloom::serve
