#include <gtest/gtest.h>

#include "base/bytes.h"
#include "trace/diagnostic.h"
#include "traces.h"

namespace timeloom::test {
namespace {

using namespace trace;

TEST(File, EventsInAnyOrderOnManyTracksComeBackExactly) {
  std::mt19937_64 random(1);
  for (const size_t count : {1, 50, 3000, 140000}) {
    Written file({.segment_events = 100000});
    const TypeId type = file.writer.declare(plain_range_type({"nvtx"}));
    std::vector<TrackId> threads(1 + random() % 200);
    for (size_t i = 0; i < threads.size(); ++i) threads[i] = file.add_thread("thread " + std::to_string(i));
    std::vector<Seen> expected;
    for (size_t i = 0; i < count; ++i) {
      const TrackId thread = threads[random() % threads.size()];
      const Nanos start = static_cast<Nanos>(random()) >> (4 + random() % 60);
      const Nanos end = start + static_cast<Nanos>(random() >> (5 + random() % 59));
      expected.push_back({file.writer.track(thread).name, start, end, std::to_string(random() % 1000),
                          static_cast<uint8_t>(random() % 50 == 0 ? unfinished : 0)});
      file.writer.add(
          type, {thread, start, end, file.writer.intern(expected.back().name), expected.back().flags}, {0});
      if (file.writer.segment_is_full()) file.writer.end_segment();
    }
    file.writer.finish();
    std::ranges::sort(expected);
    trace::Run run = open_bytes(file.bytes);
    ASSERT_TRUE(read_all(run) == expected) << count;
    EXPECT_EQ(run.count(any_type), count);
    EXPECT_TRUE(file_diagnostics(run).empty());
  }
}

TEST(File, EveryKindOfColumnAndShapeComesBack) {
  Written file;
  Writer& writer = file.writer;
  const TrackId thread = file.add_thread("main");
  const Type declared = {
      "made up",
      "row",
      Shape::row,
      {role::wait, role::call},
      {{"natural", ColumnKind::natural, "B", {{"message", LinkScope::run, LinkEnd::effect}}},
       {"integer", ColumnKind::integer},
       {"real", ColumnKind::real},
       {"string", ColumnKind::string},
       {"stack", ColumnKind::stack},
       {"track", ColumnKind::track}}};
  const StackId root = writer.intern(Frame{.function = writer.intern("main")});
  const StackId leaf = writer.intern(
      Frame{root, writer.intern("solve"), writer.intern("app"), writer.intern("solve.c"), 12, 0x4000});
  writer.add(writer.declare(declared), {thread},
             {UINT64_MAX, static_cast<uint64_t>(-5), std::bit_cast<uint64_t>(0.1),
              number(writer.intern("text")), number(leaf), number(thread)});
  writer.finish();

  trace::Run run = open_bytes(file.bytes);
  int batches = 0;
  run.scan(with_role(role::wait), {5, 6}, [&](Batch& batch) {
    ++batches;
    EXPECT_EQ(batch.type(), declared);
    EXPECT_EQ(batch.field(declared.link_column("message", LinkEnd::effect))[0], UINT64_MAX);
    EXPECT_EQ(batch.field("integer").integer(0), -5);
    EXPECT_EQ(std::bit_cast<double>(batch.field("real")[0]), 0.1);
    EXPECT_EQ(run.names()[batch.field("string").string(0)], "text");
    EXPECT_EQ(run.track(batch.field("track").track(0)).name, "main");
    const Frame frame = run.names()[StackId{static_cast<uint32_t>(batch.field("stack")[0])}];
    EXPECT_EQ(run.names()[frame.file], "solve.c");
    EXPECT_EQ(frame.line, 12U);
    EXPECT_EQ(run.names()[run.names()[frame.caller].function], "main");
    EXPECT_FALSE(batch.field("absent"));
  });
  EXPECT_EQ(batches, 1);
}

TEST(File, ALaterOneOfTheSameWriterStandsAloneAndCountsFromItsOwnZero) {
  Written first;
  const TypeId type = first.writer.declare(plain_range_type({"nvtx"}));
  const TrackId thread = first.add_thread("main");
  first.writer.add(type, {thread, 10, 20, first.writer.intern("step")}, {0});
  first.writer.finish();
  std::string second;
  first.writer.start_file([&second](const std::string& more) { second += more; }, {}, 1000);
  first.writer.add(type, {thread, 1010, 1050, first.writer.intern("step")}, {0});
  first.writer.finish();

  trace::Run early = open_bytes(first.bytes);
  trace::Run late = open_bytes(second);
  EXPECT_TRUE(read_all(early) == (std::vector<Seen>{{"main", 10, 20, "step", 0}}));
  EXPECT_TRUE(read_all(late) == (std::vector<Seen>{{"main", 10, 50, "step", 0}}));
  EXPECT_TRUE(file_diagnostics(late).empty());
}

TEST(File, ADevicesTimesAreMappedFromItsOwnClock) {
  Written file;
  Writer& writer = file.writer;
  const TrackId device = writer.add_track({track_kind::device});
  const TrackId queue =
      writer.add_track({.kind = track_kind::queue, .name = "queue", .parent = device, .clock = device});
  writer.add_clock_pair(device, {1'000'000, 0});
  writer.add_clock_pair(device, {1'002'000, 1000});
  writer.end_segment();
  const size_t first_segment = file.bytes.size();
  writer.add(writer.declare(overhead_type("x")), {queue, 1'000'400, 1'004'000, writer.intern("kernel")});
  writer.finish();
  // The second segment must have the pairs too.
  for (const std::string& bytes : {file.bytes, file_signature() + file.bytes.substr(first_segment)}) {
    trace::Run run = open_bytes(bytes);
    EXPECT_EQ(read_all(run, {0, 300}), (std::vector<Seen>{{"queue", 200, 2000, "kernel", 0}}));
  }
}

TEST(File, WithNoEndItsOpenSpansAreUnfinishedUnlessTheyWereWrittenSince) {
  Written file;
  Writer& writer = file.writer;
  const TypeId type = writer.declare(plain_range_type({"nvtx"}));
  const TrackId idle = file.add_thread("idle");
  const TrackId busy = file.add_thread("busy");
  writer.set_open(idle, {{type, 10, "waiting"}});
  writer.set_open(busy, {{type, 5, "gone"}});
  writer.checkpoint(100);
  writer.end_segment();
  writer.set_open(busy, {{type, 120, "outer"}, {type, 130, "inner"}});
  writer.checkpoint(200);
  writer.add(type, {busy, 130, 250, writer.intern("inner")}, {1});
  writer.flush();
  trace::Run run = open_bytes(file.bytes);
  EXPECT_EQ(read_all(run), (std::vector<Seen>{{"busy", 120, 250, "outer", unfinished},
                                              {"busy", 130, 250, "inner", 0},
                                              {"idle", 10, 250, "waiting", unfinished}}));
  EXPECT_EQ(file_diagnostics(run).at(0).name, "file_unfinished");
}

TEST(File, TheIndexLeadsToTheSummariesOfAWindow) {
  const Sample sample = make_sample(11, 40);
  const Fd file = scratch_file();
  write_scratch(file, sample.bytes);
  BlockReader blocks(file, sample.bytes.size());
  const Seen& wanted = sample.segments[6][3];
  std::vector<SegmentSummary> found;
  visit_summaries(blocks, find_end(blocks, sample.bytes.size()).value_or(Block{}),
                  {wanted.start + 1, wanted.start + 1},
                  [&](const Block& block) { found.push_back(read_summary(blocks.payload(block))); });
  ASSERT_EQ(found.size(), 1U);
  TrackSummary expected;
  for (const Seen& event : sample.segments[6]) {
    if (event.thread != "first") continue;
    ++expected.count;
    expected.busy += event.end - event.start;
    expected.longest = std::max(expected.longest, event.end - event.start);
  }
  const TrackSummary& first = found[0].tracks.at(0);
  EXPECT_EQ(std::tie(first.count, first.busy, first.longest),
            std::tie(expected.count, expected.busy, expected.longest));
}

TEST(File, WhatALaterVersionAddsIsSkippedAndCounted) {
  Written file;
  const TrackId thread = file.add_thread("main");
  const Type newer = {"x", "y", Shape::span, {"a new role"}, {{"new", ColumnKind{99}}}};
  file.writer.add(file.writer.declare(newer), {thread, 1, 2, file.writer.intern("kept")}, {5});
  file.writer.flush();
  trace::Run run = open_bytes(file.bytes + make_block({.kind = BlockKind{77}, .segment = 1}, "payload"));
  EXPECT_EQ(read_all(run), (std::vector<Seen>{{"main", 1, 2, "kept", 0}}));
  EXPECT_EQ(run.files()[0]->unknown_items(), 3U);
  EXPECT_TRUE(run.files()[0]->damage().empty());

  file.bytes.replace(8, 8, std::string(bytes_of(format_version + 1)).append(bytes_of(~(format_version + 1))));
  EXPECT_THROW(open_bytes(file.bytes), Error);
}

TEST(Run, FilesShareOneClock) {
  const auto rank = [](const std::string& name, const char* boot, int64_t monotonic, int64_t wall) {
    Written file({}, Attributes().set("boot_id", boot).set("monotonic_ns", monotonic).set("wall_ns", wall));
    file.writer.add(file.writer.declare(overhead_type("x")), {file.add_thread(name), 1, 2});
    file.writer.finish();
    return file.bytes;
  };
  trace::Run run;
  add_bytes(run, rank("a", "boot", 5000, 9'000'000));
  add_bytes(run, rank("b", "boot", 4000, 8'999'990));
  add_bytes(run, rank("c", "another", 1, 9'000'500));
  EXPECT_EQ(read_all(run),
            (std::vector<Seen>{{"a", 1001, 1002, "", 0}, {"b", 1, 2, "", 0}, {"c", 1501, 1502, "", 0}}));
  EXPECT_EQ(run.types().size(), 1U);
}

}  // namespace
}  // namespace timeloom::test
