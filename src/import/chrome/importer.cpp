// The outside of a Chrome trace: its object or bare array, and what PyTorch says there of ranks and devices.
#include "base/decimal.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "import/chrome/event_pipe.h"
#include "import/formats.h"
#include "import/json_stream.h"

namespace timeloom::import::chrome {
namespace {

class Document {
 public:
  Document(const Input& input, Builder& builder)
      : builder_(builder), stream_(input, builder), events_(builder) {}

  void read() {
    builder_.run().set("imported_from", "Chrome trace JSON");
    stream_.run([this] {
      // Files that were joined with `cat` hold several documents.
      for (char first = 0; (first = stream_.peek()) != 0;) {
        if (stream_.take('[') || (first == '{' && starts_with_event())) {
          read_events();
        } else if (first == '{') {
          stream_.members([this](const std::string& key) { read_member(key); });
        } else {
          stream_.fail(JsonFailure::malformed, "the end of the file");
        }
      }
    });
    pipe_.finish();
    events_.finish();
    if (!has_events_) {
      throw Error(
          text("{} is JSON, but no trace: it has no traceEvents, or is cut or damaged before them. Timeloom "
               "reads the JSON of PyTorch's profiler, of Chrome's trace format and of rocprofv3.",
               builder_.name()));
    }
    // Without a base, times are since the machine's start or since 1970, and only the latter are this large.
    constexpr trace::Nanos year_2001 = 1'000'000'000'000'000'000;
    if (!builder_.run().integer("wall_ns") && !builder_.time().empty() && builder_.time().start > year_2001) {
      builder_.run().set("wall_ns", 0);
    }
  }

 private:
  // Some writers put one event on each line, with no array around them.
  bool starts_with_event() {
    bool has_phase = false;
    try {
      JsonCursor::Repaired repaired;
      JsonCursor cursor(stream_.window().bytes(), repaired);
      cursor.members([&](std::string_view key) {
        has_phase |= key == "ph";
        if (key == "traceEvents") cursor.fail(JsonFailure::ended);
        cursor.value();
      });
    } catch (const JsonFailure&) {
      return has_phase;
    }
    return has_phase;
  }

  // The format lets a bare array go without its closing bracket.
  bool read_events() {
    stream_.window().on_reuse = [this](std::vector<char>& buffer) { pipe_.hand_over(buffer); };
    const bool is_closed = stream_.objects([this](JsonCursor& cursor) { pipe_.next().read(cursor); },
                                           [this] {
                                             has_events_ |= !pipe_.next().phase.empty();
                                             pipe_.keep(stream_.repaired());
                                           });
    stream_.window().on_reuse = nullptr;
    pipe_.finish();
    return is_closed;
  }

  void read_member(const std::string& key) {
    if (key == "traceEvents" && stream_.take('[')) {
      has_events_ = true;
      if (!read_events()) stream_.fail(JsonFailure::ended);
    } else if (key == "deviceProperties") {
      stream_.items([this] { read_device(); });
    } else if (key == "distributedInfo") {
      stream_.members([this](const std::string& inner) {
        inner == "rank" || inner == "world_size" ? read_number(inner) : void(stream_.skip());
      });
    } else if (key == "baseTimeNanoseconds") {
      read_number("wall_ns");
    } else {
      if (key == "roctracer_version" || key == "hip_runtime_version") {
        events_.interpreter().set_gpu_source("hip");
      }
      const uint64_t count = stream_.skip();
      if (key == "samples") builder_.skip("Stack samples of a Chrome trace", count);
      if (key == "systemTraceEvents") builder_.skip("Logs of the kernel's tracer");
    }
  }

  void read_number(const std::string& attribute) {
    std::optional<int64_t> value;
    stream_.record([&value](JsonCursor& cursor) { value = parse_decimal(cursor.value().bytes); });
    if (value >= 0) builder_.run().set(attribute, value.value_or(0));
  }

  void read_device() {
    std::map<std::string_view, std::string_view> facts;
    stream_.record([&facts](JsonCursor& cursor) {
      facts.clear();
      cursor.members([&](std::string_view key) { facts[key] = cursor.value().bytes; });
    });
    trace::Track& device = builder_.tracks().device_facts(parse_decimal(facts["id"]).value_or(0));
    device.name = facts["name"];
    if (device.name.starts_with("AMD") || facts["warpSize"] == "64") {
      events_.interpreter().set_gpu_source("hip");
    }
    for (const auto& [key, attribute] :
         {std::pair("totalGlobalMem", "memory_bytes"), {"numSms", "multiprocessors"}}) {
      if (facts.contains(key)) device.attributes.set(attribute, facts[key]);
    }
    if (facts.contains("computeMajor")) {
      device.attributes.set("compute_capability",
                            text("{}.{}", facts["computeMajor"], facts["computeMinor"]));
    }
  }

  Builder& builder_;
  JsonStream stream_;
  Events events_;
  EventPipe pipe_{events_, builder_};
  bool has_events_ = false;
};

}  // namespace

// Folded stacks may start with a bracket too, as in "[unknown];main 3".
bool recognises(std::string_view start) {
  start = trim(start);
  if (!start.starts_with('{') && !start.starts_with('[')) return false;
  const std::string_view rest = trim(start.substr(1));
  return rest.empty() || std::string_view("{\"]}[").find(rest[0]) != std::string_view::npos;
}

void convert(std::span<const Input> inputs, Builder& builder) { Document(inputs[0], builder).read(); }

}  // namespace timeloom::import::chrome
