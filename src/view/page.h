#pragma once

#include <string_view>

namespace timeloom::view {

// All of the page that viewer/ builds, with its scripts and styles. Throws Error if this build has none.
std::string_view page();

// The content security policy that it states, which lets only its own script and style run.
std::string_view page_policy();

}  // namespace timeloom::view
