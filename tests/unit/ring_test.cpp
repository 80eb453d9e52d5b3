#include "wire/ring.h"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "base/file.h"
#include "probe/osrt/waiters.h"
#include "record/output_file.h"

namespace timeloom::wire {
namespace {

struct Ring {
  RingPositions positions{};
  std::vector<uint64_t> words = std::vector<uint64_t>(256);
  RingWriter writer{&positions, words.data(), words.size()};
  RingReader reader{&positions, words.data(), words.size()};

  // A record of `size` words after its head, each holding `value`.
  bool write(uint32_t size, uint64_t value) {
    if (!writer.has_room(size + 1) && !writer.find_room(size + 1)) return false;
    writer.next()[0] = Head::make(Kind::text, 0, 8 * size).bits;
    std::fill_n(writer.next() + 1, size, value);
    writer.publish(size + 1);
    return true;
  }
};

TEST(Ring, RecordsOfAnySizeArriveWholeAndInOrderBetweenThreads) {
  constexpr uint64_t count = 100000;
  Ring ring;
  std::thread producer([&ring] {
    std::mt19937_64 random(1);
    for (uint64_t value = 0; value < count; ++value) {
      for (const auto size = static_cast<uint32_t>(1 + random() % 40); !ring.write(size, value);) {
        std::this_thread::yield();
      }
    }
  });
  uint64_t next = 0;
  uint64_t wrong = 0;
  while (next < count) {
    if (ring.reader.mark() == 0) std::this_thread::yield();
    EXPECT_TRUE(ring.reader.drain([&](Head head, const uint64_t* words, const uint64_t*) {
      for (size_t i = 1; i < record_words(head); ++i) wrong += words[i] != next ? 1 : 0;
      ++next;
      return record_words(head);
    }));
  }
  producer.join();
  EXPECT_EQ(wrong, 0U);
}

TEST(Ring, WrittenPlusRefusedIsOfferedWhenTheReaderLags) {
  std::mt19937_64 random(2);
  Ring ring;
  std::vector<uint64_t> accepted;
  std::vector<uint64_t> read;
  for (uint64_t value = 0; value <= 20000; ++value) {
    if (ring.write(static_cast<uint32_t>(1 + random() % 20), value)) accepted.push_back(value);
    if (value % 50 != 0) continue;
    ring.reader.mark();
    ASSERT_TRUE(ring.reader.drain([&](Head head, const uint64_t* words, const uint64_t*) {
      read.push_back(words[1]);
      return record_words(head);
    }));
  }
  EXPECT_LT(accepted.size(), 15000U);
  EXPECT_EQ(read, accepted);
}

TEST(Ring, TheReaderStaysInsideARingThatWasOverwritten) {
  std::mt19937_64 random(3);
  Ring ring;
  int unsound = 0;
  for (int round = 0; round < 5000; ++round) {
    for (uint64_t& word : ring.words) word = random() >> (random() % 64);
    ring.positions.head = round % 10 == 0 ? random() : ring.positions.tail + random() % 300;
    ring.reader.mark();
    const bool is_sound = ring.reader.drain([&](Head head, const uint64_t* words, const uint64_t* end) {
      EXPECT_TRUE(words >= ring.words.data() && words + record_words(head) <= end &&
                  end <= ring.words.data() + ring.words.size());
      return record_words(head);
    });
    unsound += is_sound ? 0 : 1;
    ASSERT_EQ(ring.positions.tail, ring.positions.head);
  }
  EXPECT_GT(unsound, 1000);
}

TEST(Waiters, AWaiterIsNeverMissedAndOtherLocksAreRarelyMistaken) {
  using probe::Waiters;
  static Waiters waiters;
  const std::vector<uint64_t> locks(20000);
  for (size_t i = 0; i < 200; ++i) waiters.arrive(&locks[i * 97]);
  size_t reported = 0;
  for (const uint64_t& lock : locks) reported += Waiters::has_waiter(&lock, waiters.look(&lock)) ? 1 : 0;
  for (size_t i = 0; i < 200; ++i) {
    ASSERT_TRUE(Waiters::has_waiter(&locks[i * 97], waiters.look(&locks[i * 97])));
  }
  EXPECT_LT(reported, 300U);

  for (size_t i = 0; i < 200; ++i) waiters.leave(&locks[i * 97]);
  const Waiters::Snapshot before = waiters.look(locks.data());
  EXPECT_FALSE(Waiters::has_waiter(locks.data(), before) || waiters.had_arrival(locks.data(), before));
  waiters.arrive(locks.data());
  waiters.leave(locks.data());
  EXPECT_TRUE(waiters.had_arrival(locks.data(), before));
}

TEST(OutputFile, WritesInOrderAndReportsAFailure) {
  const Fd file = scratch_file();
  std::string expected;
  record::OutputFile output(file.get());
  for (int i = 0; i < 5000; ++i) {
    expected += std::to_string(i);
    output.append(std::to_string(i));
  }
  EXPECT_EQ(output.flush(), 0);
  EXPECT_EQ(read_file("/proc/self/fd/" + std::to_string(file.get())), expected);

  record::OutputFile closed(-1);
  closed.append("lost");
  EXPECT_EQ(closed.flush(), EBADF);
}

}  // namespace
}  // namespace timeloom::wire
