#include "record/portable/device_clock.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace timeloom::record {
namespace {

using trace::Nanos;

struct Device {
  double tick_ns;
  double drift;
  uint32_t bits;
  uint64_t first;

  uint64_t at(Nanos time) const {
    const uint64_t ticks = first + static_cast<uint64_t>(static_cast<double>(time) * (1 + drift) / tick_ns);
    return bits < 64 ? ticks & ((uint64_t{1} << bits) - 1) : ticks;
  }
};

Device random_device(std::mt19937_64& random) {
  constexpr std::array ticks = {1.0, 10.0, 52.083, 0.5};
  constexpr std::array<uint32_t, 4> bits = {64, 48, 36, 31};
  return {ticks[random() % 4], std::uniform_real_distribution(-1e-3, 1e-3)(random), bits[random() % 4],
          random()};
}

TEST(DeviceClock, FollowsDriftAndWrapsWithinTheWidthOfItsReadings) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    const auto up_to = [&random](uint64_t most) { return static_cast<Nanos>(random() % most); };
    const Device device = random_device(random);
    DeviceClock clock(device.tick_ns, device.bits);
    Nanos time = 1'000'000;
    clock.add_reading(device.at(time), {time - 1000, time + 1000});
    for (int step = 0; step < 300; ++step) {
      // Now and then the device is idle for longer than it takes to wrap.
      const Nanos launch = time + (step % 100 == 99 ? 20'000'000'000 : 5'000'000 + up_to(50'000'000));
      const Nanos start = launch + up_to(20'000'000);
      const Nanos end = start + up_to(30'000'000);
      time = end + up_to(20'000'000);
      // A thread that is preempted takes a wide one.
      clock.add_reading(device.at(time),
                        {time - up_to(2000), time + up_to(step % 7 == 6 ? 5'000'000 : 2000)});
      const auto placed = clock.place(device.at(start), device.at(end), {launch, time + 1000});
      ASSERT_TRUE(placed) << seed << " " << step;
      // NOLINTBEGIN(bugprone-unchecked-optional-access)
      ASSERT_GE(placed->time.start, launch);
      ASSERT_LE(std::abs(placed->time.start - start), 10'000) << seed << " " << step;
      ASSERT_LE(std::abs(placed->time.end - end), 10'000) << seed << " " << step;
      ASSERT_LE(std::abs(placed->at(device.at((start + end) / 2)) - (start + end) / 2), 10'000);
      // NOLINTEND(bugprone-unchecked-optional-access)
    }
    EXPECT_TRUE(clock.is_calibrated());
    EXPECT_LT(clock.error(), 50'000);
  }
}

TEST(DeviceClock, KeepsWorkWithinItsBoundsWithNoReadings) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    const auto up_to = [&random](uint64_t most) { return static_cast<Nanos>(random() % most); };
    const Device device = random_device(random);
    DeviceClock clock(device.tick_ns, device.bits);
    for (Nanos launch = 0; launch < 5'000'000'000; launch += up_to(40'000'000)) {
      const Nanos start = launch + up_to(3'000'000);
      const Nanos length = up_to(10'000'000);
      const trace::Interval bounds = {launch, start + length + up_to(3'000'000)};
      const trace::Interval time = clock.place(device.at(start), device.at(start + length), bounds)
                                       .value_or(DeviceClock::Placement{{-1, -1}})
                                       .time;
      ASSERT_GE(time.start, bounds.start) << seed;
      ASSERT_LE(time.end, bounds.end + 1) << seed;
      ASSERT_LE(std::abs(time.end - time.start - length), length / 1000 + 200) << seed;
    }
    EXPECT_FALSE(clock.is_calibrated());
  }
}

Nanos start_of(const std::optional<DeviceClock::Placement>& placed) {
  return placed ? placed->time.start : -1;
}

TEST(DeviceClock, RefusesNonsenseAndOutlivesAJump) {
  DeviceClock clock(1, 64);
  clock.add_reading(5'000'000'000, {0, 1});
  EXPECT_FALSE(clock.place(5'000'100'000, 505'000'000'000, {50'000, 900'000}));
  EXPECT_FALSE(clock.place(5'000'200'000, 5'000'100'000, {50'000, 900'000}));
  EXPECT_FALSE(clock.place(0, 0, {50'000, 900'000}));
  EXPECT_EQ(start_of(clock.place(5'000'100'000, 5'000'200'000, {50'000, 900'000})), 100'000);
  clock.add_reading(7, {1'000'000'000, 1'000'000'001});
  EXPECT_EQ(start_of(clock.place(100'007, 200'007, {1'000'000'000, 1'001'000'000})), 1'000'100'000);
}

TEST(DeviceClock, StopsTrustingReadingsOfAnotherClock) {
  DeviceClock clock(1, 64);
  int placed = 0;
  for (Nanos time = 0; time < 1'000'000'000; time += 10'000'000) {
    const auto ticks = static_cast<uint64_t>(time);
    clock.add_reading(ticks + 90'000'000'000, {time, time + 1000});
    placed += start_of(clock.place(ticks + 1000, ticks + 2000, {time, time + 5000})) >= time ? 1 : 0;
  }
  EXPECT_EQ(placed, 98);
  EXPECT_FALSE(clock.is_calibrated());
}

}  // namespace
}  // namespace timeloom::record
