// The timestamps that we add to one recording of a command buffer, and what each of them means.
//
// All are at the bottom of the pipe, so that spans nest and follow each other. Marks with no work between
// them share one.
#pragma once

#include "probe/vulkan/device.h"

namespace timeloom::vulkan {

// The place of a timestamp among a recording's results: Block::size for each run.
using Stamp = uint32_t;
inline constexpr Stamp no_stamp = UINT32_MAX;

// The whole command buffer, or a secondary one in it.
struct Stretch {
  Stamp first = no_stamp;
  Stamp last = no_stamp;
  // Draws, dispatches and transfers.
  std::array<uint32_t, 3> counts{};
};

struct Step {
  bool is_secondary;
  record::Mark::Kind kind;
  Api api;
  uint32_t color;
  uint32_t text_at;
  uint32_t text_size;
  Stretch stretch;
};

// What a submission needs of a recording. It has a copy, since that may be recorded again meanwhile.
struct Script {
  Step whole{};
  List<Step> steps;
  List<char> text;

  std::string_view name_of(const Step& step) const { return {text.begin() + step.text_at, step.text_size}; }
  bool set_name(Step& step, std::string_view name);
};

struct Run {
  Block* queries;
  // Only a primary command buffer has these.
  Block* results;
  uint32_t count;
  bool is_borrowed;  // from a secondary one
  bool is_saved;
};

struct Pass {
  bool is_multiview = false;
  bool takes_secondaries = false;
  bool resumes = false;
  bool suspends = false;
};

class Recording {
 public:
  Recording(Device& device, VkCommandBuffer handle) : device_(device), handle_(handle) {}

  struct Start {
    std::optional<Reason> why_untimed;
    bool is_primary;
    bool is_simultaneous;
    // Several queues could run it at once.
    bool may_be_shared;
    std::optional<Pass> continued;
  };
  void begin(const Start& start);
  void end();
  // With the device's lock.
  void release();

  // Before a command that gives the device something to do.
  void act(Kind kind) {
    if (!has_acted_) [[unlikely]] {
      act_first();
    }
    last_ = no_stamp;
    if (kind != Kind::action) {
      ++script_.whole.stretch.counts[static_cast<size_t>(kind) - static_cast<size_t>(Kind::draw)];
    }
  }
  void bind_pipeline(const wire::Name* name);
  void add_label(const portable::Label& label);
  // These two come before the command, and leave_pass() after it.
  void enter_pass(Pass pass);
  void enter_subpass(bool takes_secondaries);
  void leave_pass();
  void before_secondary(const Recording& secondary);
  void after_secondary(const Recording& secondary, std::string_view name);

  bool is_open() const { return is_open_; }
  bool has_work() const { return has_acted_; }
  std::optional<Reason> why_untimed() const { return why_untimed_; }
  const Script& script() const { return script_; }
  const List<Run>& runs() const { return runs_; }
  // What to call it if the program has not: its one pipeline, or a label around all of it.
  std::string_view implied_name() const;

 private:
  void act_first();
  bool may_write() const;
  Stamp stamp();
  bool add_run(Run run);
  void save_runs(size_t first);
  void give_up(Reason reason) { why_untimed_ = why_untimed_.value_or(reason); }

  Device& device_;
  VkCommandBuffer handle_;
  Start start_{};
  std::optional<Reason> why_untimed_;
  Script script_;
  List<Run> runs_;
  // The run that takes our next timestamp, if it has room.
  size_t own_run_ = SIZE_MAX;
  // The last timestamp, until there is work after it.
  Stamp last_ = no_stamp;
  std::optional<Pass> pass_;
  const wire::Name* pipeline_ = nullptr;
  bool has_pipeline_ = false;
  bool is_open_ = false;
  bool has_acted_ = false;
  // Nothing may come between a render pass that is suspended and the one that resumes it.
  bool is_suspended_ = false;
  bool begins_by_resuming_ = false;
};

}  // namespace timeloom::vulkan
