// A recorder, and who may tell it to start, save and stop: commands, the program, signals and its own limits.
#pragma once

#include "record/rank_windows.h"
#include "record/recorder.h"
#include "record/session/control_socket.h"

namespace timeloom::record {

class Session {
 public:
  struct Shutdown {
    // 0 leaves the program running.
    int signal;
    // As for the end of a capture, which the ranks of a job reach one by one.
    bool waits_for_ranks;
  };

  // Throws Error.
  explicit Session(const Options& options);

  // Null once nothing more can be recorded, which may be long before the job is over.
  Recorder* recorder() { return recorder_.get(); }
  trace::Nanos now() const { return static_cast<int64_t>(wire::monotonic_ns()) - origin_; }

  // Starts the recording that the options, or an earlier `start`, ask for, if there is one. Throws Error.
  void start_first();
  // Nothing replaces an old file before this.
  void note_running(pid_t program);

  // Until a descriptor is ready, or for this long. Says whether the one that is given is.
  bool wait(trace::Nanos pause, int descriptor) const;
  // Does what is due, and returns how long may pass before the next call.
  trace::Nanos step();
  // True if it was the one for saving a flight recorder.
  bool take_signal(int number);
  std::optional<Shutdown> take_shutdown() { return std::exchange(shutdown_, std::nullopt); }
  bool has_ranks_in_windows() const { return rank_windows_ && rank_windows_->is_any_open(); }

  // Whatever goes wrong in the recorder, the job is still seen to its end.
  void guarded(const std::function<void()>& act);

  void finish();
  // That of the last recording, unless a command has been told of it.
  const std::optional<Ending>& untold() const { return untold_; }

  // For `where`, whose recordings are of no interest to anyone else.
  void keep_quiet() { is_quiet_ = true; }

 private:
  trace::Nanos record();
  void serve(ControlSocket::Request request);
  void serve(const Received& request);
  std::optional<Fields> answer(ControlSocket::Request& request);
  Fields describe();
  RecordingFile& current();
  void start(RecordingOptions options);
  Ending save(const RecordingOptions& where, const std::string& reason);
  void save_unasked(const std::string& reason);
  void cancel();
  void conclude(Ending ending);

  const Options& options_;
  // They learn of our exit from the end of their connection, so that must come after the socket has gone.
  std::vector<Fd> awaiting_exit_;
  std::optional<ControlSocket> control_;
  std::unique_ptr<Recorder> recorder_;
  int64_t origin_;
  std::optional<RankWindows> rank_windows_;
  pid_t program_ = 0;
  // The recording is that of `profile` itself, whose end is also the recorder's.
  bool is_first_of_profile_ = false;
  bool is_quiet_ = false;
  trace::Nanos started_at_ = 0;
  // Of the first recording that had the name of the options.
  std::optional<std::pair<std::string, bool>> default_name_;
  std::string pending_start_;
  std::vector<Fd> awaiting_end_;
  std::optional<Ending> untold_;
  std::optional<Shutdown> shutdown_;
};

}  // namespace timeloom::record
