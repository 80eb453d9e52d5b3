// What all parts of the recorder write through: the file, the clock and the capture windows.
#pragma once

#include <array>

#include "record/capture.h"
#include "record/flight/save_triggers.h"
#include "record/functions/catalog.h"
#include "record/functions/throttle.h"
#include "record/parallel/code_places.h"
#include "record/parallel/ranks.h"
#include "record/summariser.h"
#include "record/tick_clock.h"
#include "trace/diagnostic.h"
#include "trace/writer.h"
#include "wire/records.h"

namespace timeloom::record {

// What a record's head means in the current segment.
struct Label {
  trace::TypeId type{};
  trace::StringId name = trace::StringId::empty;
  bool is_kept = false;
  // The range is also written as a call of NCCL, whether or not it is kept.
  bool is_of_nccl = false;
};

// Labels by head and process, so that the usual record needs no look at its name. Its size is fixed.
class LabelCache {
  struct Entry {
    uint64_t head = 0;
    uint64_t stamp = 0;
    Label label;
  };
  static size_t slot_of(uint64_t stamp, wire::Head head) {
    return ((head.bits + stamp) * 0x9e3779b97f4a7c15) >> 52;
  }

 public:
  // The labels that one owner has now.
  struct View {
    const Entry* entries;
    uint64_t stamp;

    const Label* find(wire::Head head) const {
      const Entry& entry = entries[slot_of(stamp, head)];
      return entry.head == head.bits && entry.stamp == stamp ? &entry.label : nullptr;
    }
  };

  // An owner takes a new stamp whenever the segment changes.
  uint64_t new_stamp() { return ++last_stamp_; }
  View view(uint64_t stamp) const { return {entries_.data(), stamp}; }

  template <class Make>
  Label get(uint64_t stamp, wire::Head head, const Make& make) {
    if (const Label* known = view(stamp).find(head)) return *known;
    return (entries_[slot_of(stamp, head)] = {head.bits, stamp, make()}).label;
  }

 private:
  std::vector<Entry> entries_ = std::vector<Entry>(4096);
  uint64_t last_stamp_ = 0;
};

void write_window(trace::Writer& writer, trace::TrackId host, trace::Interval window);
// Those of the program, in the writer's present file.
uint64_t count_events(const trace::Writer& writer);

// It lasts as long as the probes, through any number of files. Between those it keeps nothing.
struct Recording {
  explicit Recording(const Options& given);

  // The file's time 0 is `start`.
  void start_file(const RecordingOptions& file, trace::Nanos start, trace::Writer::Sink sink);
  void leave_file();

  // Writes the parts of the event that lie in a capture window.
  void add(trace::TypeId type, const trace::Event& event, const uint64_t* values) {
    if (capture.holds(event.start, event.end)) [[likely]] {
      add_whole(type, event, values);
    } else {
      add_parts(type, event, values);
    }
  }
  void add_whole(trace::TypeId type, const trace::Event& event, const uint64_t* values) {
    if (event.duration() >= triggers.least()) [[unlikely]] {
      triggers.see(writer.text(event.name), {event.start, event.end}, false);
    }
    summary ? summary->add(type, event, values) : writer.add(type, event, values);
  }

  void retire_track(trace::TrackId track);
  // Writes what summary mode has held back.
  void flush_summary();

  // The same for spans in progress at `now`.
  void set_open(trace::TrackId track, std::vector<trace::Writer::Open> spans, trace::Nanos now);

  // Into the file, and onto the list for the terminal.
  void report(const trace::Diagnostic& diagnostic);
  // The same, but said at once, so that the user can stop a long job that is not recorded as they meant.
  void report_now(trace::Diagnostic diagnostic);
  // For what still holds in later files, as all that is said at once does.
  void report_standing(const trace::Diagnostic& diagnostic);

  const Options& options;
  TickClock clock;
  Capture capture = Capture::none();
  SaveTriggers triggers;
  trace::Writer writer;
  trace::TrackId host;
  std::optional<Summariser> summary;
  LabelCache labels;
  CodePlaces code_places{options.cpu};
  FunctionCatalog functions{options};
  Throttle throttle{options.functions, clock, functions};
  RankRoll ranks;
  std::vector<trace::Diagnostic> diagnostics;
  std::vector<trace::Diagnostic> standing;
  // The present file's time 0.
  trace::Nanos zero = 0;
  bool is_resting = false;
  // When the probes last stopped resting, or the program was attached to.
  trace::Nanos awake_since = 0;
  // What is in progress is written as unfinished, since the file ends and the program does not.
  bool ends_open_spans = false;
  // Of all the rings that have been marked.
  uint64_t marked_words = 0;
  uint64_t process_count = 0;
  uint64_t thread_count = 0;
  // What is seen from outside may still come for a thread that ended after this.
  trace::Nanos keeps_threads_after = 0;

 private:
  std::vector<trace::Diagnostic> unwritten_;

  void add_parts(trace::TypeId type, const trace::Event& event, const uint64_t* values);
};

}  // namespace timeloom::record
