// The run that is being shown. While a recording grows, it is opened again and again, and each new edition
// takes the place of the old once it is built.
#pragma once

#include "view/links.h"
#include "view/tiles.h"

namespace timeloom::serve {

struct Edition {
  Edition(uint64_t given_number, trace::Run opened) : number(given_number), run(std::move(opened)) {}

  const uint64_t number;
  // Nothing reads events through it, so any thread may copy it.
  const trace::Run run;
  view::Timeline timeline{run};
  view::Tiles tiles{timeline};
  view::Links links{timeline.store()};
};

class Editions {
 public:
  // `paths` are those that the run was opened from.
  Editions(trace::Run run, std::vector<std::string> paths);

  // Builds the first edition, and then follows the files until all are finished.
  void follow();

  std::shared_ptr<Edition> current() const;
  // Whether the files have changed in the last few seconds.
  bool is_growing() const { return is_growing_; }

 private:
  std::vector<uint64_t> measure_files() const;

  std::vector<std::string> paths_;
  mutable std::mutex mutex_;
  std::shared_ptr<Edition> current_;
  std::atomic<bool> is_growing_ = false;
};

}  // namespace timeloom::serve
