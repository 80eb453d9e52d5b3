// CUPTI's buffers: one for each thread, held back while a record in it is unfinished, and handed over by a
// worker when full. Records have the sizes of the real library's, with rubbish around them.
//
// Options: shuffle the records and the buffers; hoard all until the forced flush; fleeting_names, which last
// only as long as their buffer; cut, for an incomplete last record; room=N records in a buffer; time the
// callbacks.
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "stand_in/cupti.h"

namespace stand_in {

Buffers buffers;

namespace {

struct Buffer {
  uint8_t* bytes = nullptr;
  size_t size = 0;
  size_t used = 0;
  uint64_t finished_at = 0;
  // A forced flush leaves these without their times.
  std::vector<std::pair<size_t, uint64_t>> unfinished;
  std::vector<size_t> offsets;
  std::list<std::string> names;
};

struct Store {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<pid_t, Buffer> filling;
  std::list<Buffer> full;
  // Held while buffers are handed over, so that a flush returns only when all have been.
  std::mutex handing_over;
  bool has_worker = false;
  std::mt19937 random{1};
  const bool shuffles = option("shuffle").has_value();
  const bool hoards = option("hoard").has_value();
  const bool has_fleeting_names = option("fleeting_names").has_value();
  const size_t room = static_cast<size_t>(number("room", INT32_MAX));
  uint64_t callback_ns = 0;
  uint64_t records = 0;
};

Store& all = *new Store;

size_t stride_of(CUpti_ActivityKind kind) {
  static std::array<size_t, 64> known{};
  if (known.at(kind) == 0) {
    std::vector<uint32_t> words(1024, kind);
    auto* start = reinterpret_cast<uint8_t*>(words.data());
    CUpti_Activity* record = nullptr;
    for (int i = 0; i < 2; ++i) REAL(cuptiActivityGetNextRecord)(start, 4096, &record);
    known.at(kind) = static_cast<size_t>(reinterpret_cast<uint8_t*>(record) - start);
  }
  return known.at(kind);
}

void spoil(Buffer& buffer) {
  for (const auto& [offset, finished_at] : buffer.unfinished) {
    if (finished_at <= now()) continue;
    Record record;
    const size_t size = stride_of(reinterpret_cast<CUpti_Activity*>(buffer.bytes + offset)->kind);
    memcpy(record.bytes.data(), buffer.bytes + offset, size);
    record.map_times([](uint64_t) { return 0; });
    memcpy(buffer.bytes + offset, record.bytes.data(), size);
  }
  if (all.shuffles) {
    const std::vector<uint8_t> copy(buffer.bytes, buffer.bytes + buffer.used);
    std::ranges::shuffle(buffer.offsets, all.random);
    for (uint8_t* next = buffer.bytes; const size_t offset : buffer.offsets) {
      next = std::copy_n(&copy[offset],
                         stride_of(reinterpret_cast<const CUpti_Activity*>(&copy[offset])->kind), next);
    }
  }
}

void hand_over(std::list<Buffer> due, bool is_last) {
  if (all.shuffles) due.reverse();
  for (Buffer& buffer : due) {
    spoil(buffer);
    if (is_last && option("cut")) {
      memset(buffer.bytes + buffer.used, 0, 40);
      buffer.used += 40;
    }
    is_in_callback = true;
    const uint64_t before = now(CLOCK_THREAD_CPUTIME_ID);
    buffers.complete.load()(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
    all.callback_ns += now(CLOCK_THREAD_CPUTIME_ID) - before;
    all.records += buffer.offsets.size();
    is_in_callback = false;
    for (std::string& name : buffer.names) std::ranges::fill(name, 'X');
  }
}

std::list<Buffer> take_due(bool is_forced) {
  std::list<Buffer> due;
  for (auto at = all.full.begin(); at != all.full.end();) {
    const auto buffer = at++;
    if (is_forced || (!all.hoards && buffer->finished_at <= now())) due.splice(due.end(), all.full, buffer);
  }
  all.changed.notify_all();
  return due;
}

void work() {
  for (;;) {
    std::unique_lock lock(all.mutex);
    all.changed.wait_for(lock, std::chrono::milliseconds(20));
    lock.unlock();
    const std::scoped_lock turn(all.handing_over);
    lock.lock();
    std::list<Buffer> due = take_due(false);
    lock.unlock();
    hand_over(std::move(due), false);
  }
}

Buffer borrow() {
  Buffer buffer;
  size_t max_records = 1;
  const bool before = std::exchange(is_in_callback, true);
  buffers.request.load()(&buffer.bytes, &buffer.size, &max_records);
  is_in_callback = before;
  expect(buffer.bytes != nullptr, "28: a buffer was refused");
  expect(reinterpret_cast<uintptr_t>(buffer.bytes) % 8 == 0, "26: a buffer is not aligned");
  expect(buffer.size >= 1'000'000 && buffer.size <= (10 << 20), "26: a buffer is not of 1 to 10 MB");
  expect(max_records == 0, "26: a limit on the records of a buffer");
  if (buffer.bytes == nullptr) std::abort();
  memset(buffer.bytes, 0xa5, std::min(buffer.size, (all.room + 1) * sizeof(Record)));
  return buffer;
}

}  // namespace

void store(Record record, uint64_t finished_at) {
  thread_local const pid_t thread = gettid();
  std::unique_lock lock(all.mutex);
  if (!std::exchange(all.has_worker, true)) std::thread(work).detach();
  const size_t size = stride_of(record.kind());
  if (const auto old = all.filling.find(thread);
      old != all.filling.end() &&
      (old->second.used + size + 40 > old->second.size || old->second.offsets.size() == all.room)) {
    all.full.push_back(std::move(all.filling.extract(old).mapped()));
    all.changed.notify_all();
  }
  if (!all.filling.contains(thread)) {
    lock.unlock();
    Buffer fresh = borrow();
    lock.lock();
    all.filling[thread] = std::move(fresh);
  }
  Buffer& buffer = all.filling[thread];
  if (const char** name = record.name(); all.has_fleeting_names && name != nullptr && *name != nullptr) {
    *name = buffer.names.emplace_back(*name).c_str();
  }
  memcpy(buffer.bytes + buffer.used, record.bytes.data(), size);
  if (finished_at != 0) buffer.unfinished.emplace_back(buffer.used, finished_at);
  buffer.finished_at = std::max(buffer.finished_at, finished_at);
  buffer.offsets.push_back(std::exchange(buffer.used, buffer.used + size));
}

void flush(bool is_forced) {
  const std::scoped_lock turn(all.handing_over);
  std::unique_lock lock(all.mutex);
  for (auto at = all.filling.begin(); at != all.filling.end();) {
    const auto entry = at++;
    if (is_forced || (!all.hoards && entry->second.finished_at <= now())) {
      all.full.push_back(std::move(all.filling.extract(entry).mapped()));
    }
  }
  std::list<Buffer> due = take_due(is_forced);
  lock.unlock();
  hand_over(std::move(due), is_forced);
  if (is_forced && option("time")) std::printf("%lu %lu\n", all.records, all.callback_ns);
}

}  // namespace stand_in
