#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "base/file.h"

namespace timeloom {

// Sorts any number of plain records by their key() in bounded memory. What does not fit goes to a scratch
// file in sorted pieces, which are merged as they are read.
template <class Record>
class Sorter {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  explicit Sorter(size_t memory = size_t{32} << 20)
      : capacity_(std::max<size_t>(memory / sizeof(Record), 1)) {}

  void add(const Record& record) {
    if (records_.size() == capacity_) spill();
    records_.push_back(record);
    sorted_ = false;
  }

  size_t size() const { return pieces_.size() * capacity_ + records_.size(); }

  // Visits every record in order. It may be called again.
  template <class Visit>
  void for_each(const Visit& visit) {
    sort();
    if (pieces_.empty()) {
      for (const Record& record : records_) visit(record);
      return;
    }
    std::vector<Cursor> cursors(pieces_.size() + 1);
    std::vector<Cursor*> heap;
    for (size_t i = 0; i < pieces_.size(); ++i) {
      cursors[i].next = pieces_[i];
      cursors[i].end = pieces_[i] + capacity_;
      refill(cursors[i]);
      heap.push_back(&cursors[i]);
    }
    cursors.back().at = records_.data();
    cursors.back().stop = records_.data() + records_.size();
    heap.push_back(&cursors.back());
    const auto later = [](const Cursor* a, const Cursor* b) { return b->at->key() < a->at->key(); };
    std::ranges::make_heap(heap, later);
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, later);
      Cursor& cursor = *heap.back();
      visit(*cursor.at);
      if (++cursor.at != cursor.stop || refill(cursor)) {
        std::ranges::push_heap(heap, later);
      } else {
        heap.pop_back();
      }
    }
  }

 private:
  struct Cursor {
    size_t next = 0;  // the part of the piece that is still in the file, in records
    size_t end = 0;
    std::vector<Record> buffer;
    const Record* at = nullptr;
    const Record* stop = nullptr;
  };

  void sort() {
    if (std::exchange(sorted_, true)) return;
    // Records mostly arrive in long ordered stretches, on which a merge sort does best.
    std::ranges::stable_sort(records_, [](const Record& a, const Record& b) { return a.key() < b.key(); });
  }

  void spill() {
    sort();
    if (!file_) file_ = scratch_file();
    write_scratch(file_, {reinterpret_cast<const char*>(records_.data()), capacity_ * sizeof(Record)});
    pieces_.push_back(pieces_.size() * capacity_);
    records_.clear();
  }

  bool refill(Cursor& cursor) const {
    const size_t count = std::min(cursor.end - cursor.next, capacity_ / pieces_.size() + 1);
    if (count == 0) return false;
    cursor.buffer.resize(count);
    const size_t size = count * sizeof(Record);
    read_scratch(file_, cursor.next * sizeof(Record), cursor.buffer.data(), size);
    cursor.next += count;
    cursor.at = cursor.buffer.data();
    cursor.stop = cursor.at + count;
    return true;
  }

  size_t capacity_;
  std::vector<Record> records_;
  std::vector<size_t> pieces_;  // where each starts in the file, in records
  Fd file_;
  bool sorted_ = true;
};

}  // namespace timeloom
