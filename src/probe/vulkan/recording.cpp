#include "probe/vulkan/recording.h"

namespace timeloom::vulkan {
namespace {

// Of labels and secondary command buffers in one recording.
constexpr size_t max_steps = size_t{1} << 18;
constexpr size_t max_text = size_t{64} << 20;

}  // namespace

bool Script::set_name(Step& step, std::string_view name) {
  name = name.substr(0, wire::max_open_text);
  step.text_at = static_cast<uint32_t>(text.size());
  const bool fits = text.size() < max_text && text.append(name);
  step.text_size = fits ? static_cast<uint32_t>(name.size()) : 0;
  return fits;
}

void Recording::release() {
  while (!runs_.empty()) {
    const Run run = runs_.take_last();
    if (run.results != nullptr && run.results != run.queries) device_.queries.give_back(run.results);
    if (!run.is_borrowed) device_.queries.give_back(run.queries);
  }
}

void Recording::begin(const Start& start) {
  start_ = start;
  why_untimed_ = start.why_untimed;
  pass_ = start.continued;
  // It could be executed twice in one render pass, where its queries cannot be reset.
  if (pass_ && (start.is_simultaneous || pass_->is_multiview)) give_up(Reason::unsupported);
  script_.whole = {};
  script_.steps.clear();
  script_.text.clear();
  own_run_ = SIZE_MAX;
  // The first is written with the first work, which says whether that is allowed.
  last_ = 0;
  pipeline_ = nullptr;
  has_pipeline_ = has_acted_ = is_suspended_ = begins_by_resuming_ = false;
  is_open_ = true;
}

void Recording::act_first() {
  has_acted_ = true;
  last_ = no_stamp;
  if (!is_open_) give_up(Reason::unsupported);
  script_.whole.stretch.first = stamp();
}

// Under multiview, a timestamp takes a query for each view.
bool Recording::may_write() const {
  return !why_untimed_ && !is_suspended_ && !(pass_ && (pass_->is_multiview || pass_->takes_secondaries));
}

bool Recording::add_run(Run run) {
  const Turn turn(device_.lock);
  const bool needs_block = !run.is_borrowed || start_.is_primary;
  Block* block = needs_block ? device_.queries.take(device_) : nullptr;
  if (!run.is_borrowed) run.queries = block;
  run.results = start_.is_primary ? block : nullptr;
  if ((block != nullptr || !needs_block) && runs_.add(run)) return true;
  if (block != nullptr) device_.queries.give_back(block);
  // Unless it is saved, it is not reset either.
  if (run.is_borrowed) run.queries->needs_reset = true;
  give_up(Reason::no_room);
  return false;
}

Stamp Recording::stamp() {
  if (last_ != no_stamp || !may_write()) return last_;
  if (own_run_ == SIZE_MAX || runs_[own_run_].count == Block::size) {
    if (!add_run({})) return no_stamp;
    own_run_ = runs_.size() - 1;
  }
  Run& run = runs_[own_run_];
  TIMELOOM_NEXT(device_, vkCmdWriteTimestamp)
  (handle_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, run.queries->pool, run.queries->first + run.count);
  return last_ = static_cast<Stamp>(own_run_ * Block::size + run.count++);
}

void Recording::save_runs(size_t first) {
  // Waiting for a query that another queue has reset meanwhile would hang the device.
  const bool waits = !(start_.is_simultaneous && start_.may_be_shared);
  if (!waits) {
    TIMELOOM_NEXT(device_, vkCmdPipelineBarrier)
    (handle_, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, nullptr, 0, nullptr,
     0, nullptr);
  }
  for (Run& run : std::span(runs_).subspan(first)) {
    if (std::exchange(run.is_saved, true)) continue;
    TIMELOOM_NEXT(device_, vkCmdCopyQueryPoolResults)
    (handle_, run.queries->pool, run.queries->first, run.count, run.results->buffer, run.results->offset(),
     sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | (waits ? VK_QUERY_RESULT_WAIT_BIT : 0));
    TIMELOOM_NEXT(device_, vkCmdResetQueryPool)(handle_, run.queries->pool, run.queries->first, run.count);
  }
}

void Recording::end() {
  is_open_ = false;
  if (!has_acted_) return;
  script_.whole.stretch.last = stamp();
  if (is_suspended_ || script_.whole.stretch.last == no_stamp) give_up(Reason::unsupported);
  if (!start_.is_primary || is_suspended_ || pass_ || runs_.empty()) return;
  save_runs(0);
  record_barrier(device_, handle_, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
}

void Recording::bind_pipeline(const wire::Name* name) {
  pipeline_ = !std::exchange(has_pipeline_, true) || name == pipeline_ ? name : nullptr;
}

void Recording::add_label(const portable::Label& label) {
  Step step = {false, label.kind, label.api, label.color};
  if (script_.steps.size() < max_steps) step.stretch.first = stamp();
  if (script_.steps.size() >= max_steps || !script_.set_name(step, label.name) || !script_.steps.add(step)) {
    give_up(Reason::no_room);
  }
}

void Recording::enter_pass(Pass pass) {
  if (pass.resumes && !has_acted_) {
    begins_by_resuming_ = true;
    give_up(Reason::unsupported);
  }
  act(Kind::action);
  is_suspended_ = false;
  pass_ = pass;
}

void Recording::enter_subpass(bool takes_secondaries) {
  if (pass_) pass_->takes_secondaries = takes_secondaries;
  last_ = no_stamp;
}

void Recording::leave_pass() {
  is_suspended_ = pass_ && pass_->suspends;
  pass_.reset();
  last_ = no_stamp;
}

void Recording::before_secondary(const Recording& secondary) {
  if (!secondary.has_acted_) return;
  if (secondary.begins_by_resuming_ && !has_acted_) {
    begins_by_resuming_ = true;
    give_up(Reason::unsupported);
  }
  act(Kind::action);
}

void Recording::after_secondary(const Recording& secondary, std::string_view name) {
  // Its labels hold nothing, so none is missed.
  if (!secondary.has_acted_ && !may_write()) return;
  const size_t first_run = runs_.size();
  bool is_timed = secondary.has_acted_ && !secondary.why_untimed_;
  for (const Run& run : secondary.runs_) is_timed &= add_run({run.queries, nullptr, run.count, true});
  const auto add = [&](Step step, std::string_view text) {
    for (Stamp* place : {&step.stretch.first, &step.stretch.last}) {
      if (!secondary.has_acted_) {
        *place = stamp();
      } else {
        *place =
            is_timed && *place != no_stamp ? *place + static_cast<Stamp>(first_run * Block::size) : no_stamp;
      }
    }
    if (script_.steps.size() >= max_steps || !script_.set_name(step, text) || !script_.steps.add(step)) {
      give_up(Reason::no_room);
    }
  };
  if (secondary.has_acted_) {
    Step whole = secondary.script_.whole;
    whole.is_secondary = true;
    add(whole, name);
    for (size_t i = 0; i < whole.stretch.counts.size(); ++i) {
      script_.whole.stretch.counts[i] += whole.stretch.counts[i];
    }
    is_suspended_ = secondary.is_suspended_;
  }
  for (const Step& step : secondary.script_.steps) add(step, secondary.script_.name_of(step));
  if (!secondary.start_.is_simultaneous || runs_.size() == first_run) return;
  // It may be executed again, by this command buffer or on another queue.
  start_.is_simultaneous = true;
  if (start_.is_primary && !is_suspended_) save_runs(first_run);
}

std::string_view Recording::implied_name() const {
  if (pipeline_ != nullptr) return {pipeline_->text(), pipeline_->size};
  int depth = 0;
  for (const Step& step : script_.steps) {
    if (!step.is_secondary) {
      depth += step.kind == record::Mark::begin ? 1 : step.kind == record::Mark::end ? -1 : 0;
    }
    if (depth > 0) continue;
    const Step& outer = script_.steps[0];
    const Stretch& whole = script_.whole.stretch;
    const bool holds_all =
        &step != &outer && outer.stretch.first == whole.first && step.stretch.first == whole.last;
    return holds_all ? script_.name_of(outer) : "";
  }
  return "";
}

}  // namespace timeloom::vulkan
