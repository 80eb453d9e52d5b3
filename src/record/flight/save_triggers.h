// Decides when a flight recorder is saved without being asked: for a slow span, or for a crash.
#pragma once

#include <set>

#include "record/options.h"

namespace timeloom::record {

class SaveTriggers {
 public:
  explicit SaveTriggers(FlightOptions options = {});

  // No shorter span matters. At first all do, until each name has been seen.
  trace::Nanos least() const { return unseen_.empty() ? least_ : 0; }
  // Ends that search, with a sentence for each name that may be a slip.
  std::vector<std::string> take_doubts();
  // One that is open is given a while to end, so that the file has all of it.
  void see(std::string_view name, trace::Interval time, bool is_open);
  void fire(std::string reason, trace::Nanos time);

  // The reason for a save that is due now. Triggers that come close together share one.
  std::optional<std::string> take_due(trace::Nanos now);
  bool is_used_up() const { return saves_ >= options_.max_saves; }

 private:
  void arm(std::string reason, trace::Nanos due);

  FlightOptions options_;
  trace::Nanos least_ = trace::time_limit;
  // The longest that a save may be put off, with its cause still in it.
  trace::Nanos patience_;
  trace::Nanos last_save_ = -trace::time_limit;
  trace::Nanos due_ = trace::time_limit;
  std::set<std::string, std::less<>> unseen_;
  std::set<std::string, std::less<>> seen_;
  std::string reason_;
  uint64_t saves_ = 0;
};

}  // namespace timeloom::record
