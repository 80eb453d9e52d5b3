#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "report/distributions.h"
#include "report/registry.h"
#include "traces.h"

namespace timeloom::report {
namespace {

using trace::Nanos;

void expect_exact(const Statistics& found, std::vector<uint64_t> values) {
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  const auto at = [&](double fraction) {
    const double place = fraction * (count - 1);
    const auto low = static_cast<double>(values[static_cast<size_t>(place)]);
    return low + (static_cast<double>(values[static_cast<size_t>(std::ceil(place))]) - low) *
                     (place - std::floor(place));
  };
  const uint64_t total = std::accumulate(values.begin(), values.end(), uint64_t{0});
  long double squares = 0;
  for (const uint64_t value : values) squares += std::pow(value - static_cast<long double>(total) / count, 2);
  const auto deviation = static_cast<double>(count > 1 ? std::sqrt(squares / (count - 1)) : 0);
  ASSERT_EQ(found.count, values.size());
  ASSERT_EQ(std::tuple(found.total, found.min, found.max), std::tuple(total, values.front(), values.back()));
  ASSERT_EQ(found.median, at(0.5));
  ASSERT_EQ(found.percentiles, (std::vector{at(0), at(0.95), at(1)}));
  ASSERT_NEAR(found.deviation, deviation, 1e-6 * deviation);
}

TEST(Distributions, AreExactWhateverTheMemoryAllowed) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 60 && !HasFatalFailure(); ++round) {
    std::vector<std::vector<uint64_t>> groups(1 + random() % 12);
    for (std::vector<uint64_t>& values : groups) {
      values.resize(1 + random() % (random() % 2 == 0 ? 6 : 9000));
      const uint64_t base = random() % 3 == 0 ? uint64_t{1} << 40 : 0;
      const uint64_t spread = uint64_t{1} << random() % 40;
      for (uint64_t& value : values) {
        value = base + (random() % spread >> (round % 2 == 0 ? random() % 20 : 0));
      }
    }
    Distributions distributions({0, 95, 100}, round % 3 == 0 ? 64 : size_t{1} << 20);
    int passes = 0;
    do {
      for (size_t i = 0; i < groups.size(); ++i) {
        std::ranges::shuffle(groups[i], random);
        for (const uint64_t value : groups[i]) distributions.add(i, value);
      }
      ASSERT_LE(++passes, round % 3 == 0 ? 16 : 2);
    } while (!distributions.end_pass());
    for (size_t i = 0; i < groups.size(); ++i) expect_exact(distributions.statistics(i), groups[i]);
  }
}

TEST(Numbers, AnExactHalfRoundsUpAndANearOneDoesNot) {
  EXPECT_EQ(fixed_point(1.25, 1), "1.3");
  EXPECT_EQ(fixed_point(0.35, 1), "0.3");
  EXPECT_EQ(fixed_point(0.45, 1), "0.5");
  EXPECT_EQ(fixed_point(2.5, 1), "2.5");
  EXPECT_EQ(fixed_point(0.0625, 3), "0.063");
}

TEST(Numbers, NoTimeUnitLosesADigit) {
  const Column time = {"Start", Kind::time};
  EXPECT_EQ(number_text(time, 12, parse_time_unit("msec")), "0.000012");
  EXPECT_EQ(number_text(time, -1234, parse_time_unit("us")), "-1.234");
  EXPECT_EQ(number_text(time, int64_t{86'400'000'000'001}, parse_time_unit("s")), "86400.000000001");
  EXPECT_EQ(number_text({"Avg", Kind::mean_time}, 999.25, parse_time_unit("us")), "0.9993");
}

TEST(Filters, AreParsed) {
  EXPECT_EQ(parse_time_filter("1ms/"), (trace::Interval{1'000'000, trace::time_limit}));
  const RangeFilter filter = parse_range_filter("train/step\\@1@torch/12");
  EXPECT_EQ(std::tie(filter.name, filter.domain, filter.instance), std::tuple("train/step@1", "torch", 12U));
  for (const char* wrong : {"5", "2/1", "a/b", "1/2/3"}) {
    EXPECT_THROW(parse_time_filter(wrong), Error) << wrong;
  }
}

// The sweep is checked against painting each nanosecond.
TEST(GpuTime, AgreesWithCountingEveryNanosecond) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 200; ++round) {
    test::Written file;
    trace::Writer& writer = file.writer;
    const trace::TrackId process = writer.add_track({trace::track_kind::process});
    const std::vector types = {writer.declare(trace::kernel_type("x", false)),
                               writer.declare(trace::kernel_type("x", true)),
                               writer.declare(trace::copy_type("x"))};
    std::vector<unsigned> painted(300);
    trace::Interval span = trace::Interval::nothing();
    const std::vector<uint64_t> zeros(20);
    for (uint64_t left = 1 + random() % 15; left > 0; --left) {
      const size_t kind = random() % 3;
      const auto start = static_cast<Nanos>(random() % 250);
      const Nanos end = start + static_cast<Nanos>(random() % 50);
      writer.add(types[kind],
                 {writer.add_track({.kind = trace::track_kind::queue, .owner = process}), start, end},
                 zeros.data());
      for (Nanos time = start; time < end; ++time) painted[static_cast<size_t>(time)] |= 1U << kind;
      span.include({start, end});
    }
    writer.finish();
    const auto count = [&](unsigned mask, unsigned wanted) {
      return std::ranges::count_if(painted, [=](unsigned bits) { return (bits & mask) == wanted; });
    };
    const std::vector<int64_t> expected = {span.end - span.start, count(1, 1), count(3, 2), count(7, 4),
                                           span.end - span.start - (300 - count(7, 0))};

    trace::Run run = test::open_bytes(file.bytes);
    const Report& report = *parse_request("gpu_time_sum").report;
    const Selection everything;
    const Settings settings;
    Query query(run, everything, settings, {}, report.subject.reads);
    std::vector<int64_t> found;
    report.make(query).rows([&](const Row& row) {
      for (size_t i = 2; i < 7; ++i) found.push_back(std::get<int64_t>(row[i].value()));
      if (count(2, 2) == 0) return;
      EXPECT_DOUBLE_EQ(std::get<double>(row[7].value()),
                       100.0 * static_cast<double>(count(3, 3)) / static_cast<double>(count(2, 2)));
    });
    ASSERT_EQ(found, expected) << round;
  }
}

}  // namespace
}  // namespace timeloom::report
