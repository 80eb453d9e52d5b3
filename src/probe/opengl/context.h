// Times the work of one context. Only the thread on which it is current uses it.
//
// A *batch* is a run of draws, dispatches and transfers between two timer queries. It ends at a swap, a
// flush, a wait, a fence, and at the edge of a debug group or a range. Our own calls raise no error and
// change no state.
#pragma once

#include "probe/portable/labels.h"
#include "probe/portable/late_results.h"

namespace timeloom::opengl {

using GetFunction = void* (*)(const char* name);

class Context {
 public:
  explicit Context(GetFunction get_function) : get_function_(get_function) {}

  // Whether add_work() would begin a batch, so that its call needs a correlation.
  bool needs_batch() const { return may_call() && (!is_in_batch_ || range_ != innermost_range()); }
  // `count` is the place among the draws, dispatches and transfers.
  void add_work(const portable::Call& call, size_t count) {
    if (call.correlation() != 0) begin_batch(call);
    if (batch_ != nullptr && !is_in_list_) ++batch_->counts[count];
  }
  // Returns the ticket of the last batch.
  uint64_t end_batch();
  void add_label(const portable::Label& label);
  void note_surface(uint64_t surface) { surface_ = surface; }
  void wait_for(uint64_t ticket) { awaited_ = ticket; }

  void set_in_primitive(bool is_in) { is_in_primitive_ = is_in && !is_in_list_; }
  void set_in_list(bool is_in) { is_in_list_ = is_in; }

  // A look for results makes a threaded driver catch up, so there are few unless it has just done so.
  void collect();
  void collect_if_due();

  // An old program may use a query's name without asking for one. It then gets that name back.
  bool owns(uint32_t query) const;
  void give_up_queries();

  // It makes no call of OpenGL.
  void abandon();

  // The table of contexts and the thread on which it is current.
  std::atomic<int> users = 1;

 private:
  // Or else a label.
  struct Batch : portable::Launched {
    std::array<uint32_t, 2> queries;
    wire::Ticks launched;
    uint64_t correlation;
    uint64_t awaited;
    std::array<uint64_t, 3> counts;
    wire::portable::Mark::Kind kind;
    portable::List<char> name;
  };

  struct Functions {
    void (*get_integer)(uint32_t name, int32_t* value);
    void (*get_integer64)(uint32_t name, uint64_t* value);
    void (*bind_buffer)(uint32_t target, uint32_t buffer);
    void (*make_queries)(int32_t count, uint32_t* names);
    void (*delete_queries)(int32_t count, const uint32_t* names);
    void (*write_time)(uint32_t query, uint32_t target);
    void (*get_result)(uint32_t query, uint32_t name, uint64_t* value);
  };

  // Its start, which no other range of the thread shares.
  static wire::Ticks innermost_range() {
    probe::Lane* lane = probe::this_lane;
    if (lane->state == probe::Lane::missing) return wire::Ticks::none;
    return lane->memory().innermost(lane->memory().range_bytes.load(std::memory_order_relaxed))->start;
  }

  // A display list would take our calls in, and few are allowed between glBegin and glEnd.
  bool may_call() const { return !is_in_list_ && !is_in_primitive_; }
  void prepare();
  void begin_batch(const portable::Call& call);
  std::optional<uint32_t> take_query();
  void read_clock();
  bool finish(Batch& batch, std::optional<portable::Reason> final);

  GetFunction get_function_;
  Functions gl_{};
  uint32_t device_ = 0;
  uint32_t queue_ = 0;
  bool has_timer_ = false;
  bool has_query_buffers_ = false;

  portable::QueryPool<uint32_t> pool_;
  portable::List<uint32_t> all_queries_;
  portable::Backlog<Batch> backlog_{portable::Api::opengl};
  portable::ClockReader clock_;
  portable::Labels labels_;
  uint64_t next_look_ = 0;

  // Null in one that cannot be timed.
  Batch* batch_ = nullptr;
  bool is_in_batch_ = false;
  wire::Ticks range_ = wire::Ticks::none;
  uint64_t last_ticket_ = 0;
  uint64_t awaited_ = 0;
  // The last that it swapped. We do not see a window go, and the next may get its number.
  uint64_t surface_ = 0;
  bool is_in_primitive_ = false;
  bool is_in_list_ = false;
};

}  // namespace timeloom::opengl
