#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/decimal.h"
#include "base/json.h"
#include "base/keyed_sorter.h"
#include "base/utf8.h"
#include "import/csv.h"

namespace timeloom::test {
namespace {

std::string random_text(std::mt19937_64& random, std::string_view letters, size_t most) {
  std::string text(random() % (most + 1), ' ');
  for (char& c : text) c = letters[random() % letters.size()];
  return text;
}

TEST(Decimal, ThousandthsRoundTripAtAnySize) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20000; ++round) {
    const int64_t value = static_cast<int64_t>(random()) >> (1 + random() % 63);
    std::string text;
    append_thousandths(text, value);
    ASSERT_EQ(parse_decimal(text, 3), value) << text;
    ASSERT_EQ(parse_decimal(text + "49", 3), value) << text;
    ASSERT_EQ(parse_decimal(std::to_string(value) + "E-3", 3), value) << text;
  }
}

TEST(Decimal, RoundsToTheNearestAndRefusesTheRest) {
  EXPECT_EQ(parse_decimal("0.0005", 3), 1);
  EXPECT_EQ(parse_decimal(" -.5e+1 "), -5);
  EXPECT_EQ(parse_decimal("1e-999999"), 0);
  for (const char* bad :
       {"", ".", "-", "1e", "1x", "NaN", "1e19", "9223372036854775808", "99999999999999999999", "1e999999"}) {
    EXPECT_EQ(parse_decimal(bad), std::nullopt) << bad;
  }
}

TEST(Json, AnyTextRoundTripsAsAKeyAndAValueAtAnyDepth) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 20000; ++round) {
    const std::string text = valid_utf8(random_text(random, "ab\"\\,:]} \n\x01\xc3\xa9u/", 40));
    std::string written;
    append_json_string(written, text);
    const std::string inner = std::string("{").append(written).append(":[").append(written).append("]}");
    const std::string object =
        std::string("{").append(written).append(" : ").append(written).append(",\"n\":").append(inner).append(
            "}");
    JsonCursor::Repaired repaired;
    JsonCursor cursor(object, repaired);
    std::vector<std::string_view> found;
    cursor.members([&](std::string_view key) { found.insert(found.end(), {key, cursor.value().bytes}); });
    ASSERT_EQ(found, (std::vector<std::string_view>{text, text, "n", inner})) << object;
  }
}

TEST(Json, WhatIsWrittenOfAnyBytesIsWrittenTheSameAgain) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 50000; ++round) {
    std::string once;
    std::string twice;
    append_json(once, {"[" + random_text(random, R"([]{}"",,::\ 1.e-aN)", 24) + "]", JsonValue::nested});
    if (once[0] == '"') continue;
    append_json(twice, {once, JsonValue::nested});
    ASSERT_EQ(once, twice);
  }
}

TEST(Csv, CellsRoundTripWithEverySeparator) {
  std::mt19937_64 random(4);
  for (int round = 0; round < 5000; ++round) {
    const char separator = import::csv_separators[random() % import::csv_separators.size()];
    std::vector<std::string> cells(3);
    std::string file = std::string("title\n\nA") + separator + "b" + separator + "C\n";
    for (std::string& cell : cells) {
      cell = "x" + random_text(random, "a,;\t|\"\n =", 8) + "y";
      file += '"';
      for (const char c : cell) file.append(c == '"' ? 2 : 1, c);
      file.append("\"") += &cell == &cells.back() ? '\n' : separator;
    }
    std::string_view rest = file;
    import::CsvRows rows([&rest]() -> std::optional<std::string_view> {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      if (rest.empty()) return std::nullopt;
      rest.remove_prefix(line.size() + 1);
      return line;
    });
    ASSERT_TRUE(
        rows.find_header([](const import::CsvRows& header) { return header.column({"c"}) == size_t{2}; }));
    ASSERT_TRUE(rows.next());
    for (size_t i = 0; i < cells.size(); ++i) ASSERT_EQ(rows[i], cells[i]) << file;
    ASSERT_FALSE(rows.next());
  }
}

TEST(KeyedSorter, SortsWhatDoesNotFitInMemoryAndKeepsTheOrderOfEquals) {
  std::mt19937_64 random(5);
  for (const size_t memory : {size_t{100}, size_t{50'000}, size_t{1} << 30}) {
    KeyedSorter sorter(memory);
    std::vector<std::pair<KeyedSorter::Key, std::string>> wanted;
    for (int i = 0; i < 5000; ++i) {
      const KeyedSorter::Key key = {static_cast<int64_t>(random() % 3 << 62),
                                    static_cast<int64_t>(random() % 50) - 25};
      sorter.add(
          key,
          wanted.emplace_back(key, std::to_string(i) + random_text(random, "ab", i % 1000 == 0 ? 99999 : 9))
              .second);
    }
    std::ranges::stable_sort(wanted, {}, [](const auto& entry) { return entry.first; });
    decltype(wanted) found;
    sorter.drain(
        [&found](const KeyedSorter::Key& key, std::string_view bytes) { found.emplace_back(key, bytes); });
    EXPECT_TRUE(found == wanted) << memory;
  }
}

}  // namespace
}  // namespace timeloom::test
