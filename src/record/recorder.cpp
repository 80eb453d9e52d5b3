#include "record/recorder.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "record/causal/experimenter.h"
#include "record/parallel/beat.h"
#include "record/parallel/ranks.h"
#include "record/probe_settings.h"
#include "record/silence.h"

namespace timeloom::record {
namespace {

using trace::Nanos;

constexpr Nanos millisecond = 1'000'000;
// With the longest pause and the time to write, this keeps the file within 250 ms of the present.
constexpr Nanos checkpoint_interval = 180 * millisecond;
constexpr Nanos shortest_pause = millisecond / 10;
constexpr Nanos longest_pause = 20 * millisecond;
// Ranks tend to fill their cores, and all of them wait for each turn that a recorder takes.
constexpr Nanos longest_pause_of_rank = checkpoint_interval / 2;
constexpr Nanos longest_rest = 100 * millisecond;
constexpr Nanos longest_segment = 10'000 * millisecond;

}  // namespace

Recorder::Recorder(const Options& options)
    : recording_(options),
      devices_(recording_),
      cpu_(recording_, census_),
      metrics_(recording_, census_),
      tree_({recording_, devices_, census_, cpu_}),
      experimenter_(options.causal ? std::make_unique<Experimenter>(recording_) : nullptr),
      next_checkpoint_(checkpoint_interval),
      next_review_(checkpoint_interval),
      next_search_(checkpoint_interval) {
  recording_.is_resting = true;
  report_missing_sources(recording_);
}

Recorder::~Recorder() = default;

bool Recorder::observe(pid_t primary) {
  has_program_ = true;
  if (experimenter_) {
    experimenter_->begin_run();
    return false;
  }
  allow_many_files();
  has_perf_ = cpu_.open(primary, file_ != nullptr);
  metrics_.open_counters(primary);
  if (file_) start_collectors(primary);
  return has_perf_;
}

void Recorder::attach() {
  has_program_ = true;
  allow_many_files();
  tree_.look_for_strangers();
  has_perf_ = cpu_.open_for_running();
}

wire::Settings Recorder::settings(bool has_perf) const {
  wire::Settings settings = probe_settings(recording_, listener_);
  cpu_.add_settings(settings, has_perf);
  if (experimenter_) experimenter_->add_settings(settings);
  return settings;
}

void Recorder::collect_device_records(bool is_last) {
  // At the end, the probe gives queued work a second to finish.
  const Nanos deadline = recording_.clock.now() + (is_last ? 5000 : 500) * millisecond;
  tree_.request_flush(is_last);
  for (cycle(); tree_.awaits_flush() && recording_.clock.now() < deadline; cycle()) poll(nullptr, 0, 1);
}

bool Recorder::receive() {
  std::vector<Received> messages;
  const bool is_complete = listener_.receive(messages);
  recording_.clock.sync();
  for (Received& received : messages) {
    if (received.message.kind == wire::Message::control) {
      requests_.push_back(std::move(received));
    } else if (experimenter_ && received.message.kind == wire::Message::board) {
      experimenter_->admit(received);
    } else {
      tree_.handle(std::move(received));
    }
  }
  return is_complete;
}

// The bound is far above what the socket can queue, so all that was sent before the call is handled.
void Recorder::receive_backlog() {
  for (int tries = 0; tries < 200 && !receive(); ++tries) {
  }
}

bool Recorder::needs_new_segment() const {
  return recording_.writer.segment_is_full() || (recording_.summary && recording_.summary->is_full());
}

void Recorder::checkpoint(Nanos now) {
  tree_.checkpoint(now);
  next_checkpoint_ = now + pause_for(checkpoint_interval);
  const Nanos longest = file_ ? longest_flight_segment(file_->options().flight) : longest_segment;
  const bool ends_segment =
      needs_new_segment() ||
      (!recording_.summary && now - segment_start_ > std::min(longest, longest_segment));
  // A summary is written ever more seldom, so that the file grows only with the logarithm of the time.
  if (recording_.summary && now < next_summary_ && !ends_segment) return;
  next_summary_ = now + std::max(1000 * millisecond, (now - recording_.zero) / 4);
  recording_.flush_summary();
  recording_.writer.checkpoint(now);
  unflushed_words_ = 0;
  if (ends_segment) {
    recording_.writer.end_segment();
    segment_start_ = now;
  }
}

// What the rings hold is left out if it might not fit. All that ended before the last cycle is in the file.
void Recorder::keep_within_size(uint64_t marked_words) {
  constexpr uint64_t most_bytes_a_word = 2;
  const uint64_t limit = file_ ? file_->options().max_bytes : 0;
  if (limit == 0 || recording_.capture.end() <= last_cycle_) return;
  // For samples, the spans that are open, and the index.
  const uint64_t reserve = (32 << 10) + limit / 50;
  const auto fits = [&] {
    return recording_.writer.size() + (unflushed_words_ + marked_words) * most_bytes_a_word + reserve <=
           limit;
  };
  if (!fits()) {
    recording_.writer.flush();
    unflushed_words_ = 0;
  }
  if (fits()) return void(unflushed_words_ += marked_words);
  recording_.capture.close(last_cycle_);
  recording_.report(
      {"max_size_reached",
       text("The recording ends at {}, as the file is near its --max-size. The program runs on.",
            readable_time(std::max<Nanos>(last_cycle_ - recording_.zero, 0))),
       "",
       false,
       1,
       {},
       {std::max(last_cycle_, recording_.zero), std::max(last_cycle_, recording_.zero)}});
}

Nanos Recorder::cycle() {
  const Nanos now = recording_.clock.now();
  const bool is_review_due = now >= next_review_;
  if (now >= next_death_check_ || is_review_due) {
    tree_.look_for_deaths(is_review_due, false);
    next_death_check_ = now + longest_pause;
  }
  if (now >= next_search_) {
    tree_.look_for_strangers();
    // It reads all of /proc, which on a large machine must stay a small share of the time.
    next_search_ = now + std::max(pause_for(1000 * millisecond), 200 * (recording_.clock.now() - now));
  }
  cpu_.fetch();
  metrics_.fetch();
  const bool has_all_messages = receive();
  recording_.marked_words = 0;
  const double fullest = tree_.mark();
  keep_within_size(recording_.marked_words);
  // A capture range that began before the marks decides what is kept of the events up to them.
  if (recording_.capture.options().trigger != CaptureOptions::Trigger::none) receive_backlog();
  recording_.clock.sync();
  tree_.drain([this] {
    if (needs_new_segment()) checkpoint(recording_.clock.now());
  });
  devices_.drain();
  for (const trace::Diagnostic& news : recording_.functions.take_news()) {
    if (!experimenter_ || !news.affects.empty()) recording_.report_now(news);
  }
  // A program's hello may be among the messages that still wait.
  if (has_all_messages) cpu_.write(false);
  metrics_.write();
  const Nanos written = std::min(cpu_.written_until(), now);
  recording_.keeps_threads_after = written - (has_perf_ ? 5000 : 300) * millisecond;
  if (has_all_messages) tree_.bury();
  if (has_all_messages && is_review_due) {
    tree_.review(now);
    census_.forget_before(written);
    next_review_ = now + pause_for(checkpoint_interval);
  }
  if (now >= next_checkpoint_) checkpoint(now);
  if (now - recording_.zero > 10'000 * millisecond) report_unseen_triggers(recording_, true);

  // Aim to find the fullest ring a third full. At half, its thread spends system calls on waking us.
  const auto elapsed = static_cast<double>(now - std::exchange(last_cycle_, now));
  const auto to_fill = static_cast<Nanos>(std::min(elapsed / std::max(3 * fullest, 1e-6), 1e12));
  const Nanos longest = recording_.is_resting   ? longest_rest
                        : own_membership().rank ? longest_pause_of_rank
                                                : longest_pause;
  pause_ = std::clamp(std::min(to_fill, 2 * pause_), shortest_pause, longest);
  const Nanos beat = pause_ == longest ? longest : longest_pause;
  const Nanos pause = std::min(pause_ >= beat ? pause_for(beat) : pause_,
                               experimenter_ ? experimenter_->step() : trace::time_limit);
  return has_all_messages ? std::min(now + pause, next_checkpoint_) - recording_.clock.now() : 0;
}

}  // namespace timeloom::record
