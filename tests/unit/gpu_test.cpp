#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "record/gpu/launches.h"
#include "trace/clock_map.h"
#include "trace/kernel_name.h"

namespace timeloom::record {
namespace {

using trace::Nanos;

TEST(Launches, WorkFindsItsCallInAnyOrderAndAcrossTheWrap) {
  std::mt19937_64 random(1);
  constexpr uint32_t count = 400'000;
  const auto id_of = [](uint32_t launch) { return launch - count / 2; };
  // A call is an even number, and its work the next. Each arrives up to 50,000 places from its own.
  std::vector<uint32_t> arrivals(2 * count);
  std::iota(arrivals.begin(), arrivals.end(), 0);
  for (auto part = arrivals.begin(); part != arrivals.end(); part += 50'000) {
    std::shuffle(part, part + 50'000, random);
  }
  const auto is_lost = [&](uint32_t launch) { return launch % 1000 == 7 || id_of(launch) == 0; };
  Launches launches;
  std::vector<std::vector<std::optional<Nanos>>> answers(count);
  for (const uint32_t arrival : arrivals) {
    const uint32_t launch = arrival / 2;
    const auto answer = [&answers, launch](std::optional<Nanos> start) { answers[launch].push_back(start); };
    if (arrival % 2 == 0) {
      if (launch % 1000 != 7) launches.add_call(id_of(launch), Nanos{launch} * 10);
    } else if (const std::optional<Nanos> start = launches.start_of(id_of(launch))) {
      answer(start);
    } else {
      launches.wait_for(id_of(launch), answer);
    }
  }
  launches.give_up_waiting();
  for (uint32_t launch = 0; launch < count; ++launch) {
    const std::optional<Nanos> start = is_lost(launch) ? std::nullopt : std::optional(Nanos{launch} * 10);
    ASSERT_EQ(answers[launch], std::vector{start}) << launch;
  }
}

TEST(Launches, TheOuterOfTwoCallsWithOneIdCountsUntilTheIdIsReused) {
  Launches launches;
  for (const Nanos start : {1200, 1000, 1100}) launches.add_call(5, start);
  EXPECT_EQ(launches.start_of(5), 1000);
  launches.add_call(5, 60'000'000'000);
  EXPECT_EQ(launches.start_of(5), 60'000'000'000);
}

TEST(ClockCorrection, ShiftsEachWorkFarEnoughAndDistantWorkNotAtAll) {
  constexpr Nanos second = 1'000'000'000;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    const auto up_to = [&random](Nanos limit) { return static_cast<Nanos>(random() % limit); };
    ClockCorrection correction;
    trace::ClockMap map;
    std::vector<std::pair<Nanos, Nanos>> needs;
    Nanos settled = 2 * second;
    const auto take = [&] {
      for (const trace::ClockPair pair : correction.take(settled)) map.add(pair);
    };
    for (int round = 0; round < 30; ++round) {
      for (Nanos left = up_to(4); left > 0; --left) {
        const Nanos limit = seed % 2 == 0 ? 5000 : ClockCorrection::largest;
        const auto [time, shift] = needs.emplace_back(settled + up_to(second / 3), 1 + up_to(limit));
        correction.need(time, shift);
      }
      settled += up_to(round % 7 == 0 ? 3 * second : second / 5);
      take();
    }
    const Nanos distant = settled + second;
    settled = trace::time_limit;
    take();
    for (const auto& [time, shift] : needs) ASSERT_GE(map.map(time), time + shift) << seed;
    for (const Nanos time : {second, distant, 100 * distant}) ASSERT_EQ(map.map(time), time) << seed;
  }
}

TEST(KernelName, HasThreeForms) {
  const trace::KernelName name = trace::demangle_kernel("_ZN2at6native4fillILi4ENS0_3AddIfEEEEviT0_");
  EXPECT_EQ(name.full, "void at::native::fill<4, at::native::Add<float> >(int, at::native::Add<float>)");
  EXPECT_EQ(name.base, "fill");
  EXPECT_EQ(trace::demangle_kernel("triton_poi_fused_0").base, "triton_poi_fused_0");
}

TEST(KernelName, DamagedAndHugeNamesGiveSomeName) {
  std::mt19937_64 random(2);
  const std::string whole = "_ZN2at6native12_GLOBAL__N_14fillILi4EZZNS0_3addERKfENKUlvE_clEvEUlfE_EEviT0_";
  std::vector<std::string> names = {"_Z1f" + std::string(16'000, 'P') + "i",
                                    "_Z1f" + std::string(1'000'000, 'P') + "i", "_Z1f1A1BIS_S_E"};
  // Each parameter is twice as long as the one before.
  for (const char last : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    names.back() += std::string("S0_IS") + last + "_S" + last + "_E";
  }
  for (int i = 0; i < 20'000; ++i) {
    std::string& name = names.emplace_back(whole.substr(0, whole.size() - random() % 2 * (random() % 60)));
    for (uint64_t left = random() % 3; left > 0; --left) {
      name[2 + random() % (name.size() - 2)] = whole[random() % whole.size()];
    }
  }
  for (const std::string& mangled : names) {
    const trace::KernelName name = trace::demangle_kernel(mangled);
    ASSERT_TRUE(name.mangled == mangled && !name.base.empty() && !name.full.empty()) << mangled;
    ASSERT_LE(name.full.size(), size_t{1} << 20);
  }
}

}  // namespace
}  // namespace timeloom::record
