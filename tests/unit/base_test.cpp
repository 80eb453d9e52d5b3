#include <gtest/gtest.h>

#include <random>

#include "base/bytes.h"
#include "base/log_cells.h"
#include "base/sorter.h"
#include "base/string_table.h"
#include "base/text.h"

namespace timeloom {
namespace {

TEST(Bytes, VarintsAndZigzagRoundTrip) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 10000; ++i) {
    const auto value = static_cast<int64_t>(random()) >> (random() % 64);
    std::string bytes;
    put_varint(bytes, zigzag(value));
    ASSERT_EQ(unzigzag(ByteReader(bytes).varint()), value);
    bytes.pop_back();
    ASSERT_THROW(ByteReader(bytes).varint(), Error);
  }
}

TEST(LogCells, EveryValueLiesInItsCell) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 100000; ++i) {
    const uint64_t value = random() >> (random() % 64);
    const uint32_t cell = log_cells::cell_of(value);
    ASSERT_LT(cell, log_cells::count);
    ASSERT_EQ((value - log_cells::start_of(cell)) >> log_cells::width_bits(cell), 0U);
  }
}

TEST(Text, TimesAreParsedExactly) {
  EXPECT_EQ(parse_time("1.5", 1'000'000'000), 1'500'000'000);
  EXPECT_EQ(parse_time("86400.000000001s", 1), 86'400'000'000'001);
  EXPECT_EQ(parse_time("1m:30s", 1), 90'000'000'000);
  EXPECT_EQ(parse_time(" 20 ms", 1), 20'000'000);
  for (const char* wrong : {"", ".", "-1", "1.2.3", "1:30", "5 weeks", "1e3", "99999999999999999999h"}) {
    EXPECT_EQ(parse_time(wrong, 1), std::nullopt) << wrong;
  }
}

TEST(Text, AnyBytesBecomePrintableAndStayThatWay) {
  std::mt19937_64 random(3);
  for (int i = 0; i < 5000; ++i) {
    std::string raw(random() % 12, '\0');
    for (char& c : raw) c = static_cast<char>(random() % 2 == 0 ? random() : 0x80 + random() % 0x70);
    const std::string shown = printable(raw);
    ASSERT_EQ(printable(shown), shown);
    ASSERT_TRUE(std::ranges::none_of(shown + json_string(raw),
                                     [](unsigned char c) { return c < 0x20 || c == 0x7f; }));
    ASSERT_LE(display_width(cut_to_width(shown, 5)), 5U);
    parse_time(raw, 1);
  }
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b\xff \xc3\xa9"), "a\\x1b[2J\\n\\xc2\\x9b\\xff \xc3\xa9");
  EXPECT_EQ(display_width("\xe4\xb8\x96x"), 3U);
}

TEST(Text, DigitsAreGroupedAndSlipsAreCorrected) {
  EXPECT_EQ(group_digits("-1234567.8912"), "-1,234,567.8912");
  EXPECT_EQ(group_digits("-123"), "-123");
  EXPECT_EQ(suggestion("nvxt", {"osrt", "nvtx"}), " Did you mean nvtx?");
  EXPECT_EQ(suggestion("banana", {"osrt", "nvtx"}), "");
  EXPECT_EQ(split_escaped("a\\,b,c", ','), (std::vector<std::string>{"a,b", "c"}));
}

TEST(StringTable, IdsAndViewsLastAsItGrows) {
  StringTable table;
  const std::string_view first = table[table.intern("0")];
  for (uint32_t i = 0; i < 50000; ++i) ASSERT_EQ(table.intern(std::to_string(i)), i + 1);
  for (uint32_t i = 0; i < 50000; ++i) ASSERT_EQ(table.intern(std::to_string(i)), i + 1);
  EXPECT_EQ(first, "0");
  EXPECT_EQ(table.intern(""), 0U);
}

TEST(Sorter, SortsWhatDoesNotFitInMemoryAndCanRepeat) {
  struct Item {
    uint64_t value;
    uint64_t key() const { return value; }
  };
  std::mt19937_64 random(4);
  for (const size_t count : {0, 1, 99, 100, 101, 200, 5000, 30000}) {
    Sorter<Item> sorter(100 * sizeof(Item));
    std::vector<uint64_t> expected(count);
    for (uint64_t& value : expected) sorter.add({value = random() % 1000});
    std::ranges::sort(expected);
    for (int pass = 0; pass < 2; ++pass) {
      std::vector<uint64_t> seen;
      sorter.for_each([&](const Item& item) { seen.push_back(item.value); });
      ASSERT_EQ(seen, expected);
    }
  }
}

}  // namespace
}  // namespace timeloom
