#include "import/tracks.h"

#include "base/decimal.h"
#include "base/format.h"
#include "trace/secrets.h"

namespace timeloom::import {

using trace::TrackId;

void describe_process(trace::Track& process, const std::vector<std::string>& command) {
  if (command.empty()) return;
  process.attributes.set("command", trace::shareable_command(command));
  if (command[0].find('=') == std::string::npos) process.name = base_name(command[0]);
}

int64_t Tracks::id_of(std::string_view text) {
  const std::optional<int64_t> id = parse_decimal(text);
  return id && *id < first_text_id ? *id : first_text_id + text_ids_.intern(text);
}

TrackId Tracks::add(const char* kind, TrackId parent, const char* attribute, int64_t id) {
  trace::Track track{kind, "", parent};
  if (id < first_text_id) {
    track.attributes.set(attribute, id);
  } else if (static_cast<uint64_t>(id - first_text_id) < text_ids_.size()) {
    track.name = text_ids_[static_cast<uint32_t>(id - first_text_id)];
  }
  return writer_.add_track(std::move(track));
}

TrackId Tracks::host() {
  return host_ != TrackId::none ? host_ : host_ = writer_.add_track({trace::track_kind::host});
}

TrackId Tracks::process(int64_t pid) {
  TrackId& id = processes_[pid];
  return id != TrackId::none ? id : id = add(trace::track_kind::process, host(), "pid", pid);
}

TrackId Tracks::find_thread(ThreadKey key) {
  TrackId& id = threads_[key];
  return id != TrackId::none ? id : id = add(trace::track_kind::thread, process(key.pid), "tid", key.tid);
}

TrackId Tracks::device(int64_t index) {
  TrackId& id = devices_[index];
  return id != TrackId::none ? id : id = add(trace::track_kind::device, host(), "index", index);
}

TrackId Tracks::queue(const QueueKey& key, std::optional<int64_t> owner) {
  TrackId& id = queues_[key];
  if (id != TrackId::none) return id;
  trace::Track track{trace::track_kind::queue, "", device(key.device),
                     owner ? process(*owner) : TrackId::none};
  if (key.device < first_text_id) track.attributes.set("device_index", key.device);
  track.attributes.set("context", key.context);
  if (key.stream) {
    track.name = text("Stream {}", *key.stream);
    track.attributes.set("stream", *key.stream);
  }
  return id = writer_.add_track(std::move(track));
}

void Tracks::finish(std::optional<int64_t> rank) {
  for (const auto& [key, id] : queues_) {
    if (writer_.track(id).owner != TrackId::none) continue;
    const TrackId owner = process(default_owner_.value_or(0));
    writer_.edit_track(id).owner = owner;
  }
  const auto describe = [this](const auto& tracks, const auto& all_facts) {
    for (const auto& [key, facts] : all_facts) {
      const auto found = tracks.find(key);
      if (found == tracks.end()) continue;
      trace::Track& track = writer_.edit_track(found->second);
      if (!facts.name.empty()) track.name = facts.name;
      for (const auto& [name, value] : facts.attributes.items()) track.attributes.set(name, value);
    }
  };
  for (const auto& [pid, id] : processes_) {
    if (rank && pid > 0 && pid < first_text_id) writer_.edit_track(id).attributes.set("rank", *rank);
  }
  describe(processes_, process_facts_);
  describe(threads_, thread_facts_);
  describe(devices_, device_facts_);
}

}  // namespace timeloom::import
