// How every API's work is timed without waiting for it. It takes queries from a pool and joins its queue's
// backlog. Later calls of the program look for results, and now and then read the device's clock beside ours,
// from which the recorder fits one to the other (record/portable/device_clock.h).
#pragma once

#include "probe/portable/output.h"

namespace timeloom::portable {

// Its user sees to it that one thread is in it at a time.
template <class Query>
class QueryPool {
 public:
  // `grow` puts new queries into the list that it gets, if it can.
  template <class Grow>
  std::optional<Query> take(const Grow& grow) {
    if (free_.empty()) grow(free_);
    return free_.empty() ? std::nullopt : std::optional(free_.take_last());
  }
  void give_back(Query query) { free_.add(query); }
  void clear() { free_.clear(); }

 private:
  List<Query> free_;
};

// The head of what a Backlog holds.
struct Launched {
  Launched* next = nullptr;
  // If the process ends first, it counts as work that was in flight.
  bool is_work = true;
};

// No lock is held while an item is looked at, since a driver may call back into the program.
template <class Item>
class Backlog {
 public:
  // Far more than a driver queues. It bounds the memory of a program whose work never ends.
  static constexpr size_t limit = size_t{1} << 18;

  explicit constexpr Backlog(Api api) : api_(api) {}
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  ~Backlog() {
    while (spare_ != nullptr) std::free(std::exchange(spare_, spare_->next));
  }

  size_t size() const { return size_.load(std::memory_order_relaxed); }
  // Null if there is no room, which is counted.
  Item* make_item() {
    void* spare = size() < limit ? take_spare() : nullptr;
    Item* item = spare != nullptr ? new (spare) Item{} : size() < limit ? make<Item>() : nullptr;
    if (item == nullptr) count_untimed(api_, Reason::no_room);
    return item;
  }

  void add(Item* item) {
    if (item->is_work) probe::add_in_flight(api_, 1);
    const Turn turn(lock_);
    (first_ == nullptr ? first_ : last_->next) = item;
    last_ = item;
    size_.store(size() + 1, std::memory_order_relaxed);
  }

  // Offers the items to `finish`, oldest first, and destroys those for which it is true. It stops at the
  // `patience`th that is not. If another thread is at it, that one goes round again, and this is false.
  template <class Finish>
  bool collect(const Finish& finish, size_t patience = 1) {
    if (size() == 0) return !is_collecting_;
    is_wanted_again_ = true;
    if (is_collecting_.exchange(true)) return false;
    for (int round = 0; round < 3 && is_wanted_again_.exchange(false); ++round) look(finish, patience);
    is_collecting_ = false;
    return true;
  }

 private:
  // A driver's own allocations leave the heap slow.
  static constexpr size_t most_spare = 1024;

  void* take_spare() {
    const Turn turn(lock_);
    if (spare_ == nullptr) return nullptr;
    --spare_count_;
    return std::exchange(spare_, spare_->next);
  }

  Launched* after(Launched* item) {
    const Turn turn(lock_);
    return item != nullptr ? item->next : first_;
  }

  template <class Finish>
  void look(const Finish& finish, size_t patience) {
    Launched* kept = nullptr;
    for (Launched* item = after(kept); item != nullptr && patience > 0;) {
      if (finish(*static_cast<Item*>(item))) {
        item = remove(static_cast<Item*>(item), kept);
      } else {
        item = after(kept = item);
        --patience;
      }
    }
  }

  // Returns the one after it.
  Launched* remove(Item* item, Launched* before) {
    if (item->is_work) probe::add_in_flight(api_, -1);
    const Turn turn(lock_);
    Launched* const next = item->next;
    (before == nullptr ? first_ : before->next) = next;
    if (last_ == item) last_ = before;
    size_.store(size() - 1, std::memory_order_relaxed);
    if (spare_count_ == most_spare) {
      destroy(item);
    } else {
      item->~Item();
      spare_ = new (item) Launched{spare_};
      ++spare_count_;
    }
    return next;
  }

  Api api_;
  Lock lock_ = 0;
  Launched* first_ = nullptr;
  Launched* last_ = nullptr;
  Launched* spare_ = nullptr;
  size_t spare_count_ = 0;
  std::atomic<size_t> size_ = 0;
  std::atomic<bool> is_collecting_ = false;
  std::atomic<bool> is_wanted_again_ = false;
};

// Reads a device's clock: often at first, so that its rate is soon known, and then ten times a second.
class ClockReader {
 public:
  // `read` gives the clock's value, or nothing.
  template <class Read>
  void read_if_due(uint32_t device, const Read& read) {
    const uint64_t time = wire::monotonic_ns();
    if (time < due_) return;
    interval_ = std::min<uint64_t>(2 * interval_, 100'000'000);
    due_ = time + interval_;
    // The first may be slow, with cold caches or a driver's thread to catch up with.
    if (!read()) return;
    const wire::Ticks before = probe::now();
    if (const std::optional<uint64_t> value = read()) {
      write(record::Reading{device, *value, before, probe::now()});
    }
  }

 private:
  uint64_t interval_ = 250'000;
  uint64_t due_ = 0;
};

// The recent values of a timeline semaphore or a fence, and the work that set each.
class Signals {
 public:
  void forget_up_to(uint64_t value) { forgotten_ = std::max(forgotten_, value); }

  void add(uint64_t value, uint64_t ticket) {
    Signal& oldest = recent_[count_++ % recent_.size()];
    forget_up_to(oldest.value);
    oldest = {value, ticket};
  }

  // What ends a wait for `value`. 0 if that is not known.
  uint64_t ticket_of(uint64_t value) const {
    Signal best = {UINT64_MAX, 0};
    for (const Signal& signal : recent_) {
      if (value > forgotten_ && signal.value >= value && signal.value <= best.value) best = signal;
    }
    return best.ticket;
  }

 private:
  struct Signal {
    uint64_t value;
    uint64_t ticket;
  };

  std::array<Signal, 64> recent_{};
  size_t count_ = 0;
  uint64_t forgotten_ = 0;
};

}  // namespace timeloom::portable
