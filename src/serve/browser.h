#pragma once

#include <string>

namespace timeloom::serve {

// Opens an address in the user's browser, if there is a desktop or $BROWSER is set. Any user can read a
// command line, so the browser gets a private file that leads to the address. It lasts as long as this does.
class Browser {
 public:
  explicit Browser(const std::string& url);
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

 private:
  std::string folder_;
};

}  // namespace timeloom::serve
