// The processes, threads, devices and queues of an import, made when the first event needs them.
// Names may come at any time, and make no track.
#pragma once

#include <map>

#include "trace/writer.h"

namespace timeloom::import {

struct ThreadKey {
  int64_t pid = 0;
  int64_t tid = 0;
  auto operator<=>(const ThreadKey&) const = default;
};

struct QueueKey {
  // Keeps apart the queues of different processes.
  int64_t group = 0;
  int64_t device = 0;
  int64_t context = 0;
  std::optional<int64_t> stream;
  auto operator<=>(const QueueKey&) const = default;
};

class Tracks {
 public:
  explicit Tracks(trace::Writer& writer) : writer_(writer) {}

  // A number as it is. Any other text gets an id that no pid or tid has, and is then the track's name.
  int64_t id_of(std::string_view text);

  trace::TrackId host();
  // For an importer that makes its tracks by itself.
  void adopt_host(trace::TrackId id) { host_ = id; }
  trace::TrackId process(int64_t pid);
  trace::TrackId thread(ThreadKey key) {
    if (key != last_key_ || last_thread_ == trace::TrackId::none) last_thread_ = find_thread(last_key_ = key);
    return last_thread_;
  }
  trace::TrackId device(int64_t index);
  // A queue that never gets an owner goes to the default one.
  trace::TrackId queue(const QueueKey& key, std::optional<int64_t> owner);
  void offer_default_owner(int64_t pid) { default_owner_ = default_owner_.value_or(pid); }

  // Their names and attributes are given to the tracks at the end.
  trace::Track& process_facts(int64_t pid) { return process_facts_[pid]; }
  trace::Track& thread_facts(ThreadKey key) { return thread_facts_[key]; }
  trace::Track& device_facts(int64_t index) { return device_facts_[index]; }

  void finish(std::optional<int64_t> rank);

 private:
  static constexpr int64_t first_text_id = int64_t{1} << 62;

  trace::TrackId find_thread(ThreadKey key);
  trace::TrackId add(const char* kind, trace::TrackId parent, const char* attribute, int64_t id);

  trace::Writer& writer_;
  trace::TrackId host_ = trace::TrackId::none;
  StringTable text_ids_;
  std::map<int64_t, trace::TrackId> processes_;
  std::map<ThreadKey, trace::TrackId> threads_;
  std::map<int64_t, trace::TrackId> devices_;
  std::map<QueueKey, trace::TrackId> queues_;
  std::map<int64_t, trace::Track> process_facts_;
  std::map<ThreadKey, trace::Track> thread_facts_;
  std::map<int64_t, trace::Track> device_facts_;
  std::optional<int64_t> default_owner_;
  ThreadKey last_key_;
  trace::TrackId last_thread_ = trace::TrackId::none;
};

// Gives it a name, and its command with any secrets masked.
void describe_process(trace::Track& process, const std::vector<std::string>& command);

}  // namespace timeloom::import
