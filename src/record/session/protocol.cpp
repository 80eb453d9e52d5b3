#include "record/session/protocol.h"

#include <sys/socket.h>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "trace/definitions.h"

namespace timeloom::record {
namespace {

constexpr size_t longest_message = size_t{128} << 10;

// Calls `visit` with the name of each field and its place, for both directions.
template <class Options, class Visit>
void visit_options(Options& options, const Visit& visit) {
  visit("output", options.output);
  visit("folder", options.folder);
  visit("overwrite", options.overwrite);
  visit("delay", options.capture.delay);
  visit("trigger", options.capture.trigger);
  visit("closes", options.capture.closes);
  visit("max_windows", options.capture.max_windows);
  visit("shuts_down", options.capture.shuts_down);
  visit("keep_time", options.flight.time);
  visit("keep_bytes", options.flight.bytes);
  visit("save_signal", options.flight.signal);
  visit("max_saves", options.flight.max_saves);
  visit("max_bytes", options.max_bytes);
  visit("stats", options.wants_stats);
  visit("exports", options.exports);
}

template <class End, class Visit>
void visit_ending(End& ending, const Visit& visit) {
  visit("path", ending.path);
  visit("verdict", ending.verdict);
  visit("is_whole", ending.is_whole);
  visit("stats", ending.wants_stats);
  visit("overwrite", ending.overwrite);
  visit("exports", ending.exports);
}

struct Put {
  Fields& fields;

  void operator()(const char* key, const std::string& value) const { fields.set(key, value); }
  void operator()(const char* key, const std::vector<std::string>& items) const {
    fields.set(key, join(items, ","));
  }
  void operator()(const char* key, const auto& number) const {
    fields.set(key, static_cast<int64_t>(number));
  }
};

struct Get {
  const Fields& fields;

  void operator()(const char* key, std::string& value) const { value = fields.get(key); }
  void operator()(const char* key, std::vector<std::string>& items) const {
    if (!fields.get(key).empty()) items = split_escaped(fields.get(key), ',');
  }
  template <class Number>
  void operator()(const char* key, Number& number) const {
    if (const auto value = fields.integer(key)) {
      number = static_cast<Number>(std::clamp<int64_t>(*value, 0, trace::time_limit));
    }
  }
};

}  // namespace

std::string encode_fields(const Fields& fields) {
  std::string bytes;
  trace::put_run(bytes, fields);
  return bytes;
}

Fields decode_fields(std::string_view bytes) {
  try {
    return trace::read_definitions(bytes).run.value_or(Fields());
  } catch (const Error&) {
    return {};
  }
}

bool send_fields(const Fd& connection, const Fields& fields) {
  const std::string bytes = encode_fields(fields);
  return send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

std::optional<Fields> receive_fields(const Fd& connection) {
  std::string bytes(longest_message, '\0');
  const ssize_t size = recv(connection.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  return decode_fields(bytes);
}

Fields fields_of(const RecordingOptions& options) {
  Fields fields;
  visit_options(options, Put{fields});
  if (options.capture.duration) fields.set("duration", *options.capture.duration);
  for (size_t i = 0; const SlowSpan& span : options.flight.slow_spans) {
    fields.set(text("slow_name_{}", i), span.name).set(text("slow_time_{}", i), span.least);
    ++i;
  }
  return fields;
}

RecordingOptions recording_options_in(const Fields& fields) {
  RecordingOptions options;
  const Get get{fields};
  visit_options(options, get);
  if (fields.integer("duration")) get("duration", options.capture.duration.emplace());
  for (size_t i = 0; fields.integer(text("slow_time_{}", i)); ++i) {
    SlowSpan& span = options.flight.slow_spans.emplace_back(std::string(fields.get(text("slow_name_{}", i))));
    get(text("slow_time_{}", i).c_str(), span.least);
  }
  return options;
}

// The file has all the diagnostics.
Fields fields_of(const Ending& ending) {
  constexpr size_t most_said = 40;
  constexpr size_t longest_said = 2000;
  Fields fields;
  visit_ending(ending, Put{fields});
  for (size_t i = 0; i < std::min(ending.diagnostics.size(), most_said); ++i) {
    const trace::Diagnostic& diagnostic = ending.diagnostics[i];
    fields.set(text("{}_{}", diagnostic.is_warning ? "warning" : "notice", i),
               diagnostic.text().substr(0, longest_said));
  }
  return fields;
}

Ending ending_in(const Fields& fields) {
  Ending ending;
  visit_ending(ending, Get{fields});
  for (const auto& [key, message] : fields.items()) {
    const bool is_warning = key.starts_with("warning_");
    if (is_warning || key.starts_with("notice_")) ending.diagnostics.push_back({"", message, "", is_warning});
  }
  return ending;
}

}  // namespace timeloom::record
