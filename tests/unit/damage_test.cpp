#include <gtest/gtest.h>

#include "base/error.h"
#include "trace/diagnostic.h"
#include "traces.h"

namespace timeloom::test {
namespace {

using namespace trace;

TEST(Damage, AFileCutAtAnyByteGivesAPrefixThatOnlyGrows) {
  const Sample sample = make_sample(3, 60);
  std::vector<Seen> before;
  bool has_opened = false;
  for (size_t size = 0; size < sample.bytes.size(); ++size) {
    try {
      trace::Run run = open_bytes(sample.bytes.substr(0, size));
      has_opened = true;
      const std::vector<Seen> seen = read_all(run);
      ASSERT_TRUE(std::ranges::includes(seen, before)) << size;
      ASSERT_EQ(file_diagnostics(run).size(), 1U) << size;
      ASSERT_EQ(file_diagnostics(run)[0].name, "file_unfinished") << size;
      before = seen;
    } catch (const Error&) {
      ASSERT_FALSE(has_opened) << size;
    }
  }
  EXPECT_TRUE(before == sample.all());
}

// `first` to `last` are the bytes that were touched.
void expect_other_segments(const Sample& sample, const std::string& bytes, size_t first, size_t last) {
  trace::Run run = open_bytes(bytes);
  const std::vector<Seen> seen = read_all(run);
  for (size_t i = 0; i < sample.segments.size(); ++i) {
    const bool is_touched = first < sample.ends[i] && last >= (i == 0 ? 0 : sample.ends[i - 1]);
    ASSERT_TRUE(is_touched || std::ranges::includes(seen, sample.segments[i]))
        << "segment " << i << ", bytes from " << first;
  }
  ASSERT_TRUE(seen == sample.all() || !file_diagnostics(run).empty()) << "a silent loss, from byte " << first;
  // A name may be lost, and is then marked. Nothing is ever made up.
  const std::vector<Seen> all = sample.all();
  for (const Seen& event : seen) {
    ASSERT_TRUE(event.name == SegmentNames::lost || std::ranges::binary_search(all, event)) << first;
  }
}

TEST(Damage, WithAnyOneByteChangedTheOtherSegmentsReadWithTheirNames) {
  const Sample sample = make_sample(3, 40);
  for (size_t at = 0; at < sample.bytes.size() && !HasFatalFailure(); ++at) {
    std::string bytes = sample.bytes;
    bytes[at] = static_cast<char>(bytes[at] ^ 0x10);
    expect_other_segments(sample, bytes, at, at);
  }
}

TEST(Damage, StretchesThatAreZeroedRemovedOrInsertedSpareTheOtherSegments) {
  const Sample sample = make_sample(6, 60);
  std::mt19937_64 random(1);
  for (int round = 0; round < 1500 && !HasFatalFailure(); ++round) {
    const size_t at = random() % sample.bytes.size();
    const size_t size = std::min<size_t>(1 + random() % 600, sample.bytes.size() - at);
    std::string bytes = sample.bytes;
    bytes.replace(at, round % 3 == 2 ? 0 : size, round % 3 == 1 ? 0 : size, '\0');
    expect_other_segments(sample, bytes, at, at + size);
  }
}

TEST(Damage, AWholeBlockThatIsCutOutIsNoticed) {
  const Sample sample = make_sample(3, 40);
  const Fd file = scratch_file();
  write_scratch(file, sample.bytes);
  BlockReader reader(file, sample.bytes.size());
  for (std::optional<Block> block = reader.at(signature_size); block; block = reader.at(block->end())) {
    trace::Run run = open_bytes(std::string(sample.bytes).erase(block->offset, block->end() - block->offset));
    read_all(run);
    EXPECT_FALSE(file_diagnostics(run).empty()) << block->offset;
  }
}

// Checksums stop damage before it reaches a parser, so this makes them right again.
TEST(Damage, MalformedPayloadsWithRightChecksumsAreRefusedOrRead) {
  Sample sample = make_sample(2, 80);
  const Fd file = scratch_file();
  write_scratch(file, sample.bytes);
  BlockReader reader(file, sample.bytes.size());
  std::vector<std::pair<BlockHeader, std::string>> blocks;
  for (std::optional<Block> block = reader.at(signature_size); block; block = reader.at(block->end())) {
    blocks.emplace_back(block->header, reader.payload(*block));
    blocks.back().first.flags = 0;
  }
  std::mt19937_64 random(2);
  int noticed = 0;
  for (int round = 0; round < 4000; ++round) {
    const size_t victim = random() % blocks.size();
    std::string bytes = file_signature();
    for (size_t i = 0; i < blocks.size() - round % 2; ++i) {
      auto [header, payload] = blocks[i];
      if (i == victim && !payload.empty()) payload[random() % payload.size()] = static_cast<char>(random());
      if (i == victim && round % 5 == 0) {
        payload.insert(random() % (payload.size() + 1), random() % 10, '\xff');
      }
      if (i == victim && round % 7 == 0) header.count = static_cast<uint32_t>(random() % 200);
      bytes += make_block(header, payload);
    }
    try {
      trace::Run run = open_bytes(bytes);
      for (const Seen& event : read_all(run)) ASSERT_LE(event.start, event.end);
      noticed += run.files()[0]->damage().empty() ? 0 : 1;
    } catch (const Error&) {
      ++noticed;
    }
  }
  EXPECT_GT(noticed, 500);
}

}  // namespace
}  // namespace timeloom::test
