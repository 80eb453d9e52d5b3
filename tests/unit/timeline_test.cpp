#include "export/timeline.h"

#include <gtest/gtest.h>

#include "traces.h"

namespace timeloom::test {
namespace {

// Checks that each lane is in order of time and nests.
class Checker : public exports::TimelineVisitor {
 public:
  void open_lane(const exports::Lane& /*lane*/) override {
    EXPECT_TRUE(open_.empty());
    now_ = -trace::time_limit;
    ++lanes;
  }
  void begin(const exports::Item& item) override {
    EXPECT_LE(std::exchange(now_, item.event.start), item.event.start);
    open_.push_back(item.event.end);
    spans.emplace(item.event.start, item.event.end);
  }
  void end(const trace::Event& event) override {
    EXPECT_LE(std::exchange(now_, event.end), event.end);
    EXPECT_EQ(open_.back(), event.end);
    open_.pop_back();
  }

  std::multiset<std::pair<trace::Nanos, trace::Nanos>> spans;
  size_t lanes = 0;

 private:
  trace::Nanos now_ = 0;
  std::vector<trace::Nanos> open_;
};

size_t count_lanes(const std::multiset<std::pair<trace::Nanos, trace::Nanos>>& spans) {
  Written file;
  const trace::TypeId type = file.writer.declare(trace::plain_range_type({"nvtx"}));
  const trace::TrackId thread = file.add_thread("only");
  for (const auto& [start, end] : spans) file.writer.add(type, {thread, start, end}, {0});
  file.writer.finish();
  trace::Run run = open_bytes(file.bytes);
  Checker checker;
  walk_timeline(run, any_type, exports::Flows::with, checker);
  EXPECT_TRUE(checker.spans == spans);
  return checker.lanes;
}

TEST(Timeline, AnySpansComeOnceEachInLanesThatNest) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    std::multiset<std::pair<trace::Nanos, trace::Nanos>> spans;
    for (int i = 0; i < 100; ++i) {
      const auto start = static_cast<trace::Nanos>(random() % 200) - 50;
      spans.emplace(start, start + static_cast<trace::Nanos>(random() % (1 + round % 60)));
    }
    count_lanes(spans);
  }
}

TEST(Timeline, ALaneIsAddedOnlyForSpansThatPartlyOverlapAndIsUsedAgain) {
  EXPECT_EQ(count_lanes({{0, 10}, {0, 10}, {0, 5}, {5, 10}, {10, 10}, {10, 20}}), 1U);
  EXPECT_EQ(count_lanes({{0, 10}, {5, 15}, {20, 30}, {25, 35}}), 2U);
  EXPECT_EQ(count_lanes({{0, 10}, {5, 15}, {7, 17}}), 3U);
}

}  // namespace
}  // namespace timeloom::test
