// Lets ranks that each have a recorder end a capture together.
//
// A launcher kills the whole job when one rank ends, and with it the windows that other ranks still have
// open. So each shows its open window as a hidden file in the run's folder, and none ends its program while
// one is there.
#pragma once

#include <string>

namespace timeloom::record {

class RankWindows {
 public:
  // `output` is this rank's file, or "" for a recording that is not one of several.
  explicit RankWindows(const std::string& output);
  RankWindows(const RankWindows&) = delete;
  RankWindows& operator=(const RankWindows&) = delete;
  ~RankWindows() { show(false); }

  void show(bool is_open);
  bool is_any_open() const;

 private:
  std::string folder_;
  std::string marker_;
  bool is_shown_ = true;
};

}  // namespace timeloom::record
