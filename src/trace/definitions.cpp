#include "trace/definitions.h"

#include <algorithm>

#include "base/bytes.h"

namespace timeloom::trace {
namespace {

enum Tag : uint8_t { run_tag = 1, type_tag, track_tag, clock_pair_tag };

constexpr size_t max_list = 1024;

void put_record(std::string& out, Tag tag, std::string_view body) {
  put_varint(out, tag);
  put_string(out, body);
}

void put_attributes(std::string& out, const Attributes& attributes) {
  put_varint(out, attributes.items().size());
  for (const auto& [key, value] : attributes.items()) {
    put_string(out, key);
    put_string(out, value);
  }
}

Attributes read_attributes(ByteReader& in) {
  Attributes attributes;
  for (size_t left = in.varint_up_to(max_list); left > 0; --left) {
    const std::string_view key = in.string();
    attributes.set(key, in.string());
  }
  return attributes;
}

Column read_column(ByteReader& in) {
  Column column;
  column.name = in.string();
  column.kind = ColumnKind{in.fixed<uint8_t>()};
  column.unit = in.string();
  column.links.resize(in.varint_up_to(max_list));
  for (Link& link : column.links) {
    link.kind = in.string();
    link.scope = LinkScope{in.fixed<uint8_t>()};
    link.end = LinkEnd{in.fixed<uint8_t>()};
  }
  return column;
}

Type read_type(ByteReader& in, size_t& unknown) {
  Type type;
  type.source = in.string();
  type.name = in.string();
  type.shape = Shape{in.fixed<uint8_t>()};
  if (type.shape > Shape::row) ++unknown;
  type.roles.resize(in.varint_up_to(max_list));
  for (std::string& role : type.roles) role = in.string();
  for (size_t left = in.varint_up_to(max_list); left > 0; --left) {
    type.columns.push_back(read_column(in));
    if (type.columns.back().kind > ColumnKind::track) ++unknown;
  }
  type.attributes = read_attributes(in);
  return type;
}

Track read_track(ByteReader& in) {
  Track track;
  track.kind = in.string();
  track.name = in.string();
  track.parent = TrackId{in.varint32()};
  track.owner = TrackId{in.varint32()};
  track.clock = TrackId{in.varint32()};
  track.attributes = read_attributes(in);
  return track;
}

Nanos read_time(ByteReader& in) { return std::clamp(unzigzag(in.varint()), -time_limit, time_limit); }

}  // namespace

void put_run(std::string& out, const Attributes& run) {
  std::string body;
  put_attributes(body, run);
  put_record(out, run_tag, body);
}

void put_type(std::string& out, TypeId id, const Type& type) {
  std::string body;
  put_varint(body, number(id));
  put_string(body, type.source);
  put_string(body, type.name);
  body += static_cast<char>(type.shape);
  put_varint(body, type.roles.size());
  for (const std::string& role : type.roles) put_string(body, role);
  put_varint(body, type.columns.size());
  for (const Column& column : type.columns) {
    put_string(body, column.name);
    body += static_cast<char>(column.kind);
    put_string(body, column.unit);
    put_varint(body, column.links.size());
    for (const Link& link : column.links) {
      put_string(body, link.kind);
      body += static_cast<char>(link.scope);
      body += static_cast<char>(link.end);
    }
  }
  put_attributes(body, type.attributes);
  put_record(out, type_tag, body);
}

void put_track(std::string& out, TrackId id, const Track& track) {
  std::string body;
  put_varint(body, number(id));
  put_string(body, track.kind);
  put_string(body, track.name);
  for (const TrackId other : {track.parent, track.owner, track.clock}) put_varint(body, number(other));
  put_attributes(body, track.attributes);
  put_record(out, track_tag, body);
}

void put_clock_pair(std::string& out, TrackId clock, ClockPair pair) {
  std::string body;
  put_varint(body, number(clock));
  put_varint(body, zigzag(pair.own));
  put_varint(body, zigzag(pair.trace));
  put_record(out, clock_pair_tag, body);
}

Definitions read_definitions(std::string_view payload) {
  Definitions all;
  for (ByteReader records(payload); !records.done();) {
    const uint64_t tag = records.varint();
    // A later version may add fields at the end of a record.
    ByteReader in(records.string());
    if (tag == run_tag) {
      all.run = read_attributes(in);
    } else if (tag == type_tag) {
      const TypeId id{in.varint32()};
      all.types.emplace_back(id, read_type(in, all.unknown));
    } else if (tag == track_tag) {
      const TrackId id{in.varint32()};
      all.tracks.emplace_back(id, read_track(in));
    } else if (tag == clock_pair_tag) {
      const TrackId clock{in.varint32()};
      const Nanos own = read_time(in);
      all.clock_pairs.emplace_back(clock, ClockPair{own, read_time(in)});
    } else {
      ++all.unknown;
    }
  }
  return all;
}

}  // namespace timeloom::trace
