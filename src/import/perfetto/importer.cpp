// The packets of a Perfetto trace.
#include <zlib.h>

#include "base/format.h"
#include "base/text.h"
#include "import/formats.h"
#include "import/perfetto/events.h"
#include "import/window.h"
#include "trace/perfetto_fields.h"

namespace timeloom::import::perfetto {
namespace {

namespace tag = trace::perfetto;

constexpr char packet_key = tag::packet_in_trace << 3 | 2;

// Takes the first packet off, unless it is cut. Throws Error if something else is there.
std::optional<std::string_view> take_packet(std::string_view& bytes) {
  if (bytes.empty()) return std::nullopt;
  if (bytes[0] != packet_key) throw Error("no packet starts here");
  const std::string_view length = bytes.substr(1, 10);
  if (length.size() < 10 && std::ranges::all_of(length, [](char c) { return (c & 0x80) != 0; })) {
    return std::nullopt;
  }
  ByteReader in(bytes.substr(1));
  const uint64_t size = in.varint_up_to(max_record_size);
  if (size > in.rest().size()) return std::nullopt;
  const std::string_view packet = in.bytes(size);
  bytes = in.rest();
  return packet;
}

class Packets {
 public:
  explicit Packets(Builder& builder) : builder_(builder), events_(builder) {}

  void add(std::string_view packet, bool is_unpacked) {
    try {
      read(packet, is_unpacked);
    } catch (const Error&) {
      builder_.report({"packets_malformed",
                       text("Packets of {} that are damaged or over a limit, and are left out: {{count}}.",
                            builder_.name()),
                       trace::all_sources});
    }
  }

  void finish() {
    events_.finish();
    if (clocks_.contains(tag::wall_clock)) {
      builder_.run().set("wall_ns", static_cast<int64_t>(0 - clocks_[tag::wall_clock]));
    }
  }

 private:
  void read_compressed(std::string_view packed) {
    std::string bytes(std::min(packed.size() * 8 + 1024, max_record_size), '\0');
    uLongf size = 0;
    int status = Z_BUF_ERROR;
    while (true) {
      size = bytes.size();
      status = uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size,
                          reinterpret_cast<const Bytef*>(packed.data()), packed.size());
      if (status != Z_BUF_ERROR || bytes.size() >= std::min(max_record_size, packed.size() * max_expansion)) {
        break;
      }
      bytes.resize(std::min(bytes.size() * 4, max_record_size));
    }
    if (status != Z_OK) throw Error("compressed packets are damaged");
    std::string_view rest(bytes.data(), size);
    while (const std::optional<std::string_view> packet = take_packet(rest)) add(*packet, true);
  }

  void read(std::string_view packet, bool is_unpacked) {
    // They take effect in an order of their own, whichever they come in.
    fields_.clear();
    each_field(packet, [this](const ProtoField& field) { fields_.push_back(field); });
    const auto find = [this](uint32_t wanted) {
      const auto found = std::ranges::find(fields_, wanted, &ProtoField::tag);
      return found != fields_.end() ? std::optional(*found) : std::nullopt;
    };
    const auto number = [&](uint32_t wanted) { return find(wanted).value_or(ProtoField()).number; };
    if (const auto packed = find(tag::packet::compressed); packed && !is_unpacked) {
      return read_compressed(packed->bytes);
    }

    const auto [entry, is_new] = sequences_.try_emplace(number(tag::packet::sequence));
    Sequence& sequence = entry->second;
    if ((number(tag::packet::flags) & tag::packet::clears_state) != 0 ||
        number(tag::packet::state_cleared) != 0) {
      sequence.clear();
    }
    if (number(tag::packet::follows_loss) != 0 && !is_new && number(tag::packet::is_first) == 0) {
      builder_.report({"dropped_events",
                       text("Gaps in {} where its writer lost packets: {{count}}. Give it a larger buffer.",
                            builder_.name()),
                       trace::all_sources});
    }
    if (const auto field = find(tag::packet::defaults)) sequence.read_defaults(field->bytes);
    for (const ProtoField& field : fields_) {
      if (field.tag == tag::packet::interned) sequence.read_interned(field.bytes);
    }
    if (const auto field = find(tag::packet::clocks)) return sequence.read_clocks(field->bytes, clocks_);
    std::optional<int64_t> time;
    if (find(tag::packet::time)) {
      const std::optional clock =
          find(tag::packet::clock) ? std::optional(number(tag::packet::clock)) : std::nullopt;
      time = sequence.time(number(tag::packet::time), clock, clocks_);
    }
    if (const auto field = find(tag::packet::track)) events_.describe_track(field->bytes);
    if (const auto field = find(tag::packet::process)) events_.describe_process(field->bytes);
    if (const auto field = find(tag::packet::thread)) {
      events_.describe_thread(field->bytes);
      sequence.read_thread(field->bytes);
    }
    if (const auto field = find(tag::packet::event)) return events_.add(field->bytes, sequence, time);
    if (find(tag::packet::sample)) return builder_.skip("Stack samples of a Perfetto trace");
    if (find(tag::packet::kernel_events)) return builder_.skip("Bundles of the kernel's events");
    if (time && !find(tag::packet::track) && !find(tag::packet::interned) && !find(tag::packet::defaults)) {
      builder_.skip("Packets other than track events");
    }
  }

  Builder& builder_;
  Events events_;
  std::map<uint64_t, Sequence> sequences_;
  ClockOffsets clocks_;
  std::vector<ProtoField> fields_;
};

}  // namespace

// Text may start with the same byte, which is a newline, but does not go on as packets.
bool recognises(std::string_view start) {
  constexpr size_t enough = 4;
  size_t count = 0;
  bool has_own_field = false;
  try {
    for (; count < enough * 8; ++count) {
      const std::optional<std::string_view> packet = take_packet(start);
      if (!packet) break;
      each_field(*packet, [&](const ProtoField& field) { has_own_field |= field.tag > 2; });
    }
  } catch (const Error&) {
    return has_own_field && count >= enough;
  }
  return has_own_field;
}

void convert(std::span<const Input> inputs, Builder& builder) {
  builder.run().set("imported_from", "Perfetto");
  Window window(inputs[0], Source::As::bytes, builder);
  Packets packets(builder);
  bool is_damaged = false;
  while (!is_damaged && window.extend()) {
    for (std::string_view rest = window.bytes(); !is_damaged;) {
      std::optional<std::string_view> packet;
      try {
        packet = take_packet(rest);
      } catch (const Error&) {
        is_damaged = true;
      }
      if (!packet) break;
      packets.add(*packet, false);
      window.advance(window.bytes().size() - rest.size());
    }
  }
  if (!window.bytes().empty()) {
    builder.report({is_damaged ? "file_malformed" : "file_cut",
                    text("{} is {} at byte {}. All before that is read. If this is a copy, copy it again.",
                         builder.name(), is_damaged ? "damaged" : "cut off in a packet",
                         group_digits(std::to_string(window.offset()))),
                    trace::all_sources});
  }
  packets.finish();
}

}  // namespace timeloom::import::perfetto
