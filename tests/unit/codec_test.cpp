#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "base/bytes.h"
#include "trace/clock_map.h"
#include "trace/column_codec.h"
#include "trace/secrets.h"
#include "trace/standard_types.h"

namespace timeloom::trace {
namespace {

using Values = std::vector<uint64_t>;

std::string encoded(const Values& values, Content content) {
  std::string bytes;
  encode_column(values, content, bytes);
  return std::string(ByteReader(bytes).string());
}

Values random_column(std::mt19937_64& random, size_t size) {
  const uint64_t base = random() >> (random() % 64);
  const std::vector<std::function<uint64_t(size_t)>> shapes = {
      [&](size_t) { return base; },
      [&](size_t) { return random(); },
      [&](size_t) { return random() >> (random() % 64); },
      [&](size_t) { return random() % 5000; },
      [&](size_t) { return random() % 5000 == 0 ? random() : 7; },
      [&](size_t) { return base + random() % 2; },
      [&](size_t i) { return base + 3 * i; },
      [&](size_t i) { return base - i - random() % 4; },
      [&](size_t i) { return i % 37 * base; },
      [&](size_t) { return random() % 900 * 2 << 20; },
  };
  const auto& shape = shapes[random() % shapes.size()];
  Values values(size);
  for (size_t i = 0; i < size; ++i) values[i] = shape(i);
  return values;
}

TEST(ColumnCodec, EveryShapeAndSizeRoundTrips) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 1500; ++round) {
    const Values values = random_column(random, 1 + random() % (round % 20 == 0 ? 65536 : 300));
    for (const Content content : {Content::measured, Content::patterned}) {
      Values decoded(values.size());
      decode_column(encoded(values, content), decoded);
      ASSERT_EQ(decoded, values) << "round " << round;
    }
  }
}

TEST(ColumnCodec, MeasuredValuesTakeLittleMoreThanTheirEntropy) {
  std::mt19937_64 random(2);
  for (const uint64_t range : {1000, 5000, 1'500'000}) {
    Values values(65536);
    for (uint64_t& value : values) value = 40 + random() % range;
    const double entropy = std::log2(static_cast<double>(range)) * static_cast<double>(values.size()) / 8;
    EXPECT_LT(static_cast<double>(encoded(values, Content::measured).size()), entropy * 1.002);
  }
}

TEST(ColumnCodec, RepeatsAndCountersTakeAlmostNothing) {
  Values steps(10000);
  Values ids(10000);
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i] = i % 100 * 7919 % 251;
    ids[i] = 5'000'000 + 2 * i;
  }
  EXPECT_LT(encoded(steps, Content::patterned).size(), 200U);
  EXPECT_LT(encoded(ids, Content::patterned).size(), 200U);
}

TEST(ColumnCodec, DamagedBytesAreRefusedOrDecodedWithinBounds) {
  std::mt19937_64 random(3);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    Values values = random_column(random, 1 + random() % 300);
    std::string bytes = encoded(values, round % 2 == 0 ? Content::measured : Content::patterned);
    bytes[random() % std::min<size_t>(bytes.size(), 40)] = static_cast<char>(random());
    if (round % 3 == 0) bytes.resize(random() % bytes.size());
    try {
      decode_column(bytes, values);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(ClockMap, FollowsOffsetAndDriftAndNeverRunsBackwards) {
  std::mt19937_64 random(4);
  const auto truth = [](Nanos own) { return own - 7'000'000'000 + own / 20'000; };
  ClockMap clock;
  for (Nanos own = 0; own <= 10'000'000'000; own += 1'000'000'000) clock.add({own, truth(own)});
  clock.add({5, 5});
  Nanos last = -time_limit;
  for (Nanos own = -2'000'000'000; own < 12'000'000'000; own += static_cast<Nanos>(random() % 10'000'000)) {
    ASSERT_LE(std::abs(clock.map(own) - truth(own)), 2);
    ASSERT_GE(clock.map(own), last);
    last = clock.map(own);
  }
}

TEST(Secrets, ValuesOfSecretOptionsAreMasked) {
  const std::vector<std::vector<std::string>> commands = {
      {"app", "--token=MARKER"},
      {"app", "--api-key", "MARKER"},
      {"app", "--HF_TOKEN=a MARKER"},
      {"env", "AWS_SECRET_ACCESS_KEY=MARKER", "app"},
      {"app", "-password", "MARKER"},
      {"app", "wandb.apiKey=MARKER"},
      {"app", "--db.password", "MARKER"},
      {"app", "--db=postgres://me:MARKER@host/db"},
      {"sh", "-c", "cd x && app --token='a MARKER' -v"},
      {"sh", "-c", "app --auth MARKER"},
      {"curl", "-H", "Authorization: Bearer MARKER"},
      {"sh", "-c", "curl -H 'Authorization: Bearer MARKER' x"},
      {"app", R"(--config={"token": "MARKER"})"},
      {"sh", "-c", "TOKEN=MARKER app"},
      {"sh", "-c", R"(app "{\"password\": \"a MARKER\"}")"},
      {"sh", "-c", "app --secret \\\n MARKER"}};
  for (const auto& command : commands) {
    const std::string shown = shareable_command(command);
    EXPECT_EQ(shown.find("MARKER"), std::string::npos) << shown;
    EXPECT_NE(shown.find("***"), std::string::npos) << shown;
  }
}

TEST(Secrets, OtherValuesStay) {
  EXPECT_EQ(shareable_command({"app", "--max-tokens=5", "--tokenizer", "t5", "--author=me", "--use-auth",
                               "--n", "it's", "https://host/a@b"}),
            "app --max-tokens=5 --tokenizer t5 --author=me --use-auth --n 'it'\\''s' https://host/a@b");
  EXPECT_EQ(shareable_command({"sh", "-c", "app --token=x --steps 5"}), "sh -c 'app --token=*** --steps 5'");
}

TEST(ApiNames, LoseOnlyAFourDigitSuffix) {
  EXPECT_EQ(api_name("cudaMalloc_v3020"), "cudaMalloc");
  EXPECT_EQ(api_name("cuMemAlloc_v2"), "cuMemAlloc_v2");
  EXPECT_EQ(api_name("cudaGraphLaunch_v10000"), "cudaGraphLaunch_v10000");
}

}  // namespace
}  // namespace timeloom::trace
