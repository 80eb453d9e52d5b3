// Moves events from the target's rings into a file, a cycle at a time. Between files the probes rest.
#pragma once

#include "record/listener.h"
#include "record/metrics/metric_source.h"
#include "record/process_tree.h"
#include "record/recording_file.h"

namespace timeloom::record {

class Experimenter;

class Recorder {
 public:
  explicit Recorder(const Options& options);
  ~Recorder();

  // For the first process, before its exec. False if it gets no perf events.
  bool observe(pid_t primary);
  // For the running processes of the options.
  void attach();
  wire::Settings settings(bool has_perf) const;
  ProcessTree& tree() { return tree_; }
  Devices& devices() { return devices_; }
  // Null unless experiments are run.
  Experimenter* experimenter() { return experimenter_.get(); }
  const Capture& capture() const { return recording_.capture; }
  SaveTriggers& triggers() { return recording_.triggers; }
  int64_t origin() const { return recording_.clock.origin(); }

  void add_descriptors(std::vector<pollfd>& watched) const { listener_.add_descriptors(watched); }

  // Does what is due, and returns how long may pass before the next call.
  trace::Nanos cycle();
  // The job may be about to be killed.
  void checkpoint_soon() { next_checkpoint_ = next_summary_ = 0; }
  // What programs have asked for through annotate.h.
  std::vector<Received> take_requests() { return std::exchange(requests_, {}); }

  // Waits, for a bounded time, for the GPU records that the processes' vendor libraries hold.
  void collect_device_records(bool is_last);

  // Null while the probes rest.
  RecordingFile* file() { return file_.get(); }
  // Writes the start of the file, before the program starts or at any later time. Throws Error if that fails.
  void start(std::unique_ptr<RecordingFile> file);
  // Brings the file up to now, with the stacks of the threads that wait.
  void look();
  // Of a flight recorder. Throws Error.
  Ending save(NewOutput& to, const std::string& reason);
  // Ends the file, and lets the probes rest.
  Ending stop();
  // The same for good, also if there is no file.
  std::optional<Ending> finish();

 private:
  bool receive();
  void receive_backlog();
  bool needs_new_segment() const;
  void checkpoint(trace::Nanos now);
  void keep_within_size(uint64_t marked_words);
  void start_collectors(pid_t primary);
  void set_resting(bool rests);
  trace::Nanos catch_up(bool ends_states);
  void while_draining(const std::function<void()>& slow);
  void await_device_work(trace::Nanos end);
  Ending close_file(trace::Nanos end, bool goes_on);

  std::unique_ptr<RecordingFile> file_;
  Listener listener_;
  Recording recording_;
  Devices devices_;
  Census census_;
  CpuSource cpu_;
  MetricSource metrics_;
  ProcessTree tree_;
  std::unique_ptr<Experimenter> experimenter_;
  std::vector<Received> requests_;
  bool has_program_ = false;
  bool has_perf_ = false;
  trace::Nanos last_cycle_ = 0;
  trace::Nanos pause_ = 1'000'000;
  trace::Nanos next_death_check_ = 0;
  trace::Nanos next_checkpoint_;
  trace::Nanos next_review_;
  trace::Nanos next_search_;
  trace::Nanos segment_start_ = 0;
  trace::Nanos next_summary_ = 0;
  // Of those that have been drained since the writer was last flushed.
  uint64_t unflushed_words_ = 0;
};

}  // namespace timeloom::record
