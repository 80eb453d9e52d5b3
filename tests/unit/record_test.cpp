#include <gtest/gtest.h>

#include <random>

#include "record/capture.h"
#include "record/flight/save_triggers.h"
#include "record/output_path.h"
#include "record/tick_clock.h"

namespace timeloom::record {
namespace {

using trace::Interval;
using trace::Nanos;

TEST(TickLine, FollowsADriftingClockAndNeverChangesThePast) {
  std::mt19937_64 random(1);
  // 2.6 GHz, slewed by 300 ppm halfway, as NTP may do.
  const auto truth = [](uint64_t ticks) {
    const double nanos = static_cast<double>(ticks) / 2.6;
    return static_cast<Nanos>(nanos + std::max(nanos - 50e9, 0.0) * 3e-4);
  };
  const auto reading = [&](uint64_t ticks) {
    return ClockReading{ticks, truth(ticks) + static_cast<Nanos>(random() % 40)};
  };
  uint64_t now = 780'000;
  TickLine line(reading(0), reading(now));
  std::vector<std::pair<uint64_t, Nanos>> converted;
  while (now < 260'000'000'000) {
    const uint64_t step = 1 + (random() % 2 == 0 ? random() % 50'000'000 : random() % 3000);
    line.add(reading(now += step));
    const uint64_t tick = now - random() % step;
    converted.emplace_back(tick, line.to_nanos(tick));
    ASSERT_LE(std::abs(line.to_nanos(now) - truth(now)), 600);
  }
  for (size_t i = 1; i < converted.size(); ++i) {
    ASSERT_EQ(line.to_nanos(converted[i].first), converted[i].second);
    ASSERT_GE(converted[i].second, converted[i - 1].second);
  }
  EXPECT_LT(line.pieces(), 200U);
}

TEST(TickLine, StaysSmallAndNearTheTruthOverVeryManyBends) {
  std::mt19937_64 random(3);
  constexpr uint64_t step = 10'000'000;
  constexpr uint64_t steps = 400'000;
  TickLine line({0, 0}, {step, step});
  for (uint64_t ticks = 2 * step; ticks <= steps * step; ticks += step) {
    line.add({ticks, static_cast<Nanos>(ticks + random() % 1000)});
  }
  EXPECT_LE(line.pieces(), size_t{1} << 17);
  Nanos before = 0;
  for (uint64_t ticks = 0; ticks < steps * step; ticks += 1 + random() % step) {
    const Nanos time = line.to_nanos(ticks);
    ASSERT_GE(time, std::exchange(before, time));
    ASSERT_LE(std::abs(time - static_cast<Nanos>(ticks)), 3000);
  }
}

std::vector<Interval> windows_of(const Capture& capture, Interval time = {}) {
  const std::span<const Interval> found = capture.overlapping(time);
  return {found.begin(), found.end()};
}

TEST(Capture, DurationCountsFromTheEndOfTheDelay) {
  const Capture capture({.delay = 100, .duration = 50});
  EXPECT_EQ(windows_of(capture), (std::vector<Interval>{{100, 150}}));
  EXPECT_EQ(capture.end(), 150);
  EXPECT_TRUE(capture.shuts_down());
}

TEST(Capture, AWindowClosesWhenAllThatEnteredHaveLeft) {
  Capture capture(
      {.delay = 5, .trigger = CaptureOptions::Trigger::nvtx, .max_windows = 2, .shuts_down = false});
  for (const Nanos time : {1, -2, 10, 12, -14, -20, 30, -40, 50, -60}) {
    time > 0 ? capture.enter(time) : capture.leave(-time);
  }
  EXPECT_EQ(windows_of(capture), (std::vector<Interval>{{10, 20}, {30, 40}}));
  EXPECT_EQ(capture.end(), 40);
  EXPECT_FALSE(capture.shuts_down());
}

TEST(Capture, ClosingEndsTheOpenWindowAndNotTheProgram) {
  Capture capture({.delay = 10, .duration = 100}, 1000);
  capture.close(1050);
  capture.close(1060);
  EXPECT_EQ(windows_of(capture), (std::vector<Interval>{{1010, 1050}}));
  EXPECT_FALSE(capture.shuts_down() || capture.holds(1040, 1051));

  Capture waiting({.delay = 10});
  waiting.close(5);
  EXPECT_TRUE(windows_of(waiting).empty());
}

TEST(Capture, FindsExactlyTheWindowsThatATimeOverlaps) {
  std::mt19937_64 random(2);
  Capture capture({.trigger = CaptureOptions::Trigger::nvtx, .max_windows = 0});
  for (Nanos time = 0; time < 1000;) {
    capture.enter(time += static_cast<Nanos>(1 + random() % 20));
    capture.leave(time += static_cast<Nanos>(random() % 20));
  }
  for (int round = 0; round < 2000; ++round) {
    const auto start = static_cast<Nanos>(random() % 1100);
    const Interval time = {start, start + static_cast<Nanos>(random() % 60)};
    std::vector<Interval> expected = windows_of(capture);
    std::erase_if(expected, [&](const Interval& window) { return !window.overlaps(time); });
    ASSERT_EQ(windows_of(capture, time), expected);
  }
}

TEST(SaveTriggers, EachSlowSpanIsSavedWhileItIsStillKeptAndSavesKeepApart) {
  constexpr Nanos millisecond = 1'000'000;
  constexpr Nanos kept = 4000 * millisecond;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    std::mt19937_64 random(seed);
    SaveTriggers triggers({.time = kept, .slow_spans = {{"request", 200 * millisecond}}, .max_saves = 1000});
    std::optional<Nanos> oldest_unsaved;
    Nanos last_save = -kept;
    for (Nanos now = kept; now < 20 * kept; now += 10 * millisecond) {
      const Nanos length = static_cast<Nanos>(random() % 203) * millisecond;
      const bool is_named = random() % 2 == 0;
      triggers.see(is_named ? "request" : "other", {now - length, now}, false);
      if (is_named && length >= 200 * millisecond && !oldest_unsaved) oldest_unsaved = now - length;
      if (triggers.take_due(now)) {
        ASSERT_TRUE(std::exchange(oldest_unsaved, {})) << seed;
        ASSERT_GE(now - std::exchange(last_save, now), kept / 2) << seed;
      }
      ASSERT_LT(now - oldest_unsaved.value_or(now), kept) << seed;
    }
    EXPECT_GT(last_save, 0);
  }
}

TEST(OutputPattern, ExpandsOrSaysWhatIsWrong) {
  setenv("TIMELOOM_TEST_JOB", "7%n", 1);
  EXPECT_EQ(expand_output_pattern("a%%_%n_%q{TIMELOOM_TEST_JOB}.nsys-rep", 3), "a%_3_7%n");
  for (const char* wrong : {"%", "%x", "%q", "%q{OPEN", "%q{TIMELOOM_TEST_UNSET}", ".tloom"}) {
    EXPECT_THROW(expand_output_pattern(wrong, 1), Error) << wrong;
  }
}

}  // namespace
}  // namespace timeloom::record
