#include "trace/checkpoint.h"

#include <algorithm>

#include "base/bytes.h"

namespace timeloom::trace {

std::string encode_checkpoint(const OpenSpans& changes) {
  std::string payload;
  for (const auto& [track, spans] : changes) {
    put_varint(payload, number(track));
    put_varint(payload, spans.size());
    for (const OpenSpan& span : spans) {
      put_varint(payload, number(span.type));
      put_varint(payload, zigzag(span.start));
      put_varint(payload, number(span.name));
      put_varint(payload, span.values.size());
      for (const uint64_t value : span.values) put_varint(payload, value);
    }
  }
  return payload;
}

void apply_checkpoint(std::string_view payload, OpenSpans& open) {
  for (ByteReader in(payload); !in.done();) {
    const TrackId track{in.varint32()};
    std::vector<OpenSpan> spans;
    for (size_t left = in.count(); left > 0; --left) {
      OpenSpan& span = spans.emplace_back();
      span.type = TypeId{in.varint32()};
      span.start = std::clamp(unzigzag(in.varint()), -time_limit, time_limit);
      span.name = StringId{in.varint32()};
      span.values.resize(in.count());
      for (uint64_t& value : span.values) value = in.varint();
    }
    if (spans.empty()) {
      open.erase(track);
    } else {
      open[track] = std::move(spans);
    }
  }
}

}  // namespace timeloom::trace
