// Who may ask. Other users of the machine can reach the port, and so can any page in the user's browser.
#pragma once

#include "serve/http.h"

namespace timeloom::serve {

// 128 random bits, in hexadecimal.
std::string new_token();

// A refusal if the request names another host, as after a rebinding of DNS, or comes from another site's
// page. Any port is right, since ssh may forward another.
std::optional<Response> refuse_stranger(const Request& request);
// A refusal unless the token is in the header Authorization, or in the parameter `token`.
std::optional<Response> refuse_without_token(const Request& request, std::string_view token);

}  // namespace timeloom::serve
