#include <gtest/gtest.h>

#include "traces.h"
#include "view/search.h"
#include "view/timeline.h"

namespace timeloom::view {
namespace {

using trace::Interval;
using trace::Nanos;

Nanos of_any_size(std::mt19937_64& random, unsigned most_bits) {
  return static_cast<Nanos>(random() % (uint64_t{1} << random() % most_bits));
}

std::vector<Piece> random_lane(std::mt19937_64& random) {
  std::vector<Piece> lane(random() % 300);
  Nanos now = -of_any_size(random, 20);
  for (Piece& piece : lane) {
    piece.start = now + of_any_size(random, 14);
    piece.end = now = piece.start + of_any_size(random, 14);
    piece.amount = piece.high = static_cast<float>(piece.end - piece.start);
  }
  return lane;
}

std::vector<Piece> merged(std::span<const Piece> pieces, int shift) {
  std::vector<Piece> out;
  merge(pieces, shift, false, out);
  return out;
}

auto facts_of(std::span<const Piece> pieces) {
  std::vector<std::tuple<Nanos, Nanos, uint32_t, float, float>> facts;
  for (const Piece& piece : pieces) {
    facts.emplace_back(piece.start, piece.end, piece.count, piece.amount, piece.high);
  }
  return facts;
}

TEST(Sheet, EveryEventIsInOnePieceAndACellStartsAtMostTwo) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    const std::vector<Piece> lane = random_lane(random);
    const int shift = static_cast<int>(random() % 18);
    std::map<Nanos, int> by_cell;
    auto event = lane.begin();
    for (const Piece& piece : merged(lane, shift)) {
      ASSERT_LE(++by_cell[piece.start >> shift], 2);
      ASSERT_EQ(piece.start, event->start);
      float busy = 0;
      for (uint32_t i = 0; i < piece.count; ++i) busy += (event++)->amount;
      ASSERT_EQ(piece.end, event[-1].end);
      ASSERT_EQ(piece.amount, busy);
    }
    ASSERT_EQ(event, lane.end());
  }
}

TEST(Sheet, ALevelMadeFromAFinerOneKeepsEveryEventAndAllBusyTime) {
  std::mt19937_64 random(2);
  const auto sums = [](std::span<const Piece> pieces) {
    std::pair<uint64_t, double> sum;
    for (const Piece& piece : pieces) sum = {sum.first + piece.count, sum.second + piece.amount};
    return sum;
  };
  for (int round = 0; round < 300; ++round) {
    const std::vector<Piece> lane = random_lane(random);
    const int fine = static_cast<int>(random() % 14), coarse = fine + 1 + static_cast<int>(random() % 6);
    ASSERT_EQ(sums(merged(merged(lane, fine), coarse)), sums(lane));
    ASSERT_EQ(facts_of(merged(merged(lane, fine), fine)), facts_of(merged(lane, fine)));
  }
}

TEST(Sheet, TheChosenShiftIsTheFinestWithFewEnoughPieces) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 300; ++round) {
    const std::vector<Piece> lane = random_lane(random);
    const size_t most = 2 + random() % 200;
    ShiftChooser chooser;
    chooser.add(lane);
    const int shift = chooser.shift_for(most);
    ASSERT_LE(merged(lane, shift).size(), most);
    ASSERT_TRUE(shift == exact || merged(lane, shift - 1).size() > most);
  }
}

TEST(Sheet, SpansOfOneLevelNeverOverlap) {
  std::mt19937_64 random(4);
  for (int round = 0; round < 200; ++round) {
    std::vector<Interval> spans(60);
    for (Interval& span : spans) {
      span.start = static_cast<Nanos>(random() % 500);
      span.end = span.start + 1 + of_any_size(random, 9);
    }
    std::ranges::sort(spans, {}, [](const Interval& span) { return std::pair(span.start, -span.end); });
    LevelChooser chooser(round % 2 == 0);
    std::map<uint8_t, Nanos> ends;
    for (const Interval& span : spans) {
      ASSERT_LE(std::exchange(ends[chooser.place(span)], span.end), span.start);
    }
  }
}

class LargeTimeline : public testing::Test {
 protected:
  const test::Sample sample = test::make_sample(6, 5000);
  const std::vector<test::Seen> events = sample.all();
  const trace::Run run = test::open_bytes(sample.bytes);
  Timeline timeline{run};

  std::vector<Piece> gather(Interval window, int shift, uint64_t effort) {
    std::vector<Piece> all;
    timeline.gather({window, shift, {1, 1}, effort}, [&](const Lane&, std::span<const Piece> pieces) {
      all.insert(all.end(), pieces.begin(), pieces.end());
    });
    return all;
  }
};

TEST_F(LargeTimeline, NoEventVanishesAtAnyZoomEffortOrStageOfTheIndex) {
  std::mt19937_64 random(5);
  for (int round = 0; round < 120; ++round) {
    if (round == 40) timeline.build({});
    const auto start =
        static_cast<Nanos>(random() % static_cast<uint64_t>(sample.segments.back().back().end));
    const Interval window = {start, start + of_any_size(random, 27)};
    const int shift =
        static_cast<int>(std::bit_width(static_cast<uint64_t>(window.end - window.start) / 200));
    const uint64_t effort = round % 2 == 0 ? 0 : 1'000'000;
    std::vector<Piece> pieces = gather(window, shift, effort);
    sort_by_start(pieces);
    for (const test::Seen& event : events) {
      if (!window.overlaps({event.start, event.end})) continue;
      auto after = std::ranges::upper_bound(pieces, event.start, {}, &Piece::start);
      while (after != pieces.begin() && after[-1].end < event.end) --after;
      ASSERT_NE(after, pieces.begin()) << round;
    }
    // With enough effort, no band is wider than the two cells that its events can reach.
    for (const Piece& piece : pieces) {
      ASSERT_TRUE(effort == 0 || piece.count == 1 || (piece.end - piece.start) >> shift < 2) << round;
    }
    uint64_t count = 0;
    for (const Piece& piece : gather({}, coarsest, round % 20 == 1 ? effort : 0)) count += piece.count;
    ASSERT_EQ(count, events.size());
  }
}

TEST_F(LargeTimeline, ASearchVisitsEachMatchOnceInEitherDirection) {
  Store& store = timeline.store();
  std::vector<Nanos> expected;
  for (const test::Seen& event : events) {
    if (event.name == "name 9") expected.push_back(event.start);
  }
  std::ranges::sort(expected);
  ASSERT_GT(expected.size(), 100);
  for (const bool is_backwards : {false, true}) {
    std::vector<Nanos> found;
    Nanos time = is_backwards ? trace::time_limit : 0;
    for (std::optional<EventId> at;
         (at = find_next(store, {Pattern::part, "AME 9"}, time, at, is_backwards, {}));) {
      found.push_back(time = store.batch_of(*at).events()[at->index].start);
    }
    if (is_backwards) std::ranges::reverse(found);
    EXPECT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace timeloom::view
