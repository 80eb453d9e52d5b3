#include <gtest/gtest.h>

#include <numeric>

#include "record/summariser.h"
#include "report/distributions.h"
#include "traces.h"

namespace timeloom::record {
namespace {

using trace::Nanos;
using Lengths = std::map<std::string, std::vector<uint64_t>>;

// Runs random nested ranges on one thread, with flushes and new segments in between.
class Player {
 public:
  explicit Player(uint64_t seed) : random_(seed) {}

  void play() {
    for (int step = 0; step < 3000; ++step) {
      now_ += 1 + static_cast<Nanos>(random_() % (random_() % 2 == 0 ? 100 : 1'000'000));
      if (open_.empty() || (open_.size() < 4 && random_() % 2 == 0)) {
        open_.push_back(
            {type_, now_, std::string(1, static_cast<char>('a' + random_() % 2)), {open_.size()}});
      } else {
        pop();
      }
      if (random_() % 100 != 0) continue;
      // What is open may be seen later than what has ended, or not at all.
      std::vector<trace::Writer::Open> seen = open_;
      if (!seen.empty() && random_() % 2 == 0) seen.back() = {type_, now_ + 1, "later", {seen.size() - 1}};
      if (random_() % 4 != 0) summariser_.set_open(thread_, seen);
      summariser_.flush();
      if (random_() % 2 == 0) file.writer.end_segment();
    }
    while (!open_.empty()) pop();
    summariser_.close(thread_);
    summariser_.flush();
    file.writer.finish();
  }

  test::Written file;
  Lengths lengths;

 private:
  void pop() {
    std::string path;
    for (const trace::Writer::Open& span : open_) path += span.name;
    const trace::Writer::Open span = open_.back();
    open_.pop_back();
    lengths[path].push_back(static_cast<uint64_t>(now_ - span.start));
    summariser_.add(type_, {thread_, span.start, now_, file.writer.intern(span.name)}, span.values.data());
  }

  std::mt19937_64 random_;
  trace::TrackId thread_ = file.add_thread("main");
  trace::TypeId type_ = file.writer.declare(trace::plain_range_type({"nvtx"}));
  Summariser summariser_{file.writer, file.writer.add_track({trace::track_kind::host})};
  std::vector<trace::Writer::Open> open_;
  Nanos now_ = 0;
};

std::map<std::string, trace::Tally> read_tallies(const std::string& bytes) {
  trace::Run run = test::open_bytes(bytes);
  std::map<std::string, trace::Tally> tallies;
  run.scan(trace::with_role(trace::role::summary), {}, [&](trace::Batch& batch) {
    for (size_t i = 0; i < batch.size(); ++i) {
      const trace::SummaryRow row = read_row(batch, i, run.names());
      std::string path;
      for (trace::StackId id = row.path; id != trace::StackId::none; id = run.names()[id].caller) {
        path.insert(0, run.names()[run.names()[id].function]);
      }
      tallies[path].merge(row.tally);
    }
  });
  return tallies;
}

TEST(Summariser, GivesTheStatisticsOfEachPath) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Player player(seed);
    player.play();
    const std::map<std::string, trace::Tally> tallies = read_tallies(player.file.bytes);
    ASSERT_EQ(tallies.size(), player.lengths.size()) << seed;
    for (const auto& [path, lengths] : player.lengths) {
      report::Distributions exact({90});
      do {
        for (const uint64_t length : lengths) exact.add(0, length);
      } while (!exact.end_pass());
      report::Distributions merged({90});
      merged.merge(0, tallies.at(path));
      ASSERT_TRUE(merged.end_pass());
      const report::Statistics wanted = exact.statistics(0);
      const report::Statistics found = merged.statistics(0);
      ASSERT_EQ(std::tie(found.count, found.total, found.min, found.max, found.deviation),
                std::tie(wanted.count, wanted.total, wanted.min, wanted.max, wanted.deviation));
      ASSERT_NEAR(found.median, wanted.median, wanted.median / 100);
      ASSERT_NEAR(found.percentiles[0], wanted.percentiles[0], wanted.percentiles[0] / 100);
    }
  }
}

TEST(Moments, MergeAsIfAddedOneByOne) {
  std::mt19937_64 random(3);
  std::array<trace::Moments, 3> parts;
  std::vector<double> values;
  for (int i = 0; i < 1000; ++i) {
    parts[random() % 2].add(values.emplace_back(1e9 + static_cast<double>(random() % 100)));
  }
  parts[0].add(NAN);
  trace::Moments all;
  for (const trace::Moments& part : parts) all.merge(part);
  const double mean = std::reduce(values.begin(), values.end()) / 1000;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  EXPECT_EQ(std::tuple(all.count, all.mean(), all.min, all.max), std::tuple(1000, mean, 1e9, 1e9 + 99));
  EXPECT_NEAR(all.squares, squares, squares / 1e6);
}

}  // namespace
}  // namespace timeloom::record
