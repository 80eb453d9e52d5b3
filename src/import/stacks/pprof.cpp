// pprof's protobuf. Its tables may follow its samples, so the file is read twice.
#include "base/format.h"
#include "import/formats.h"
#include "import/protobuf.h"
#include "import/stacks/stack_rows.h"
#include "import/window.h"
#include "trace/pprof_fields.h"

namespace timeloom::import::stacks {
namespace {

namespace tag = trace::pprof;

// Takes the whole fields off the start, and leaves one that is cut. Throws Error at one that is not pprof's.
template <class Visit>
void take_fields(std::string_view& bytes, const Visit& visit) {
  while (!bytes.empty()) {
    const auto key = static_cast<uint8_t>(bytes[0]);
    ProtoField field = {static_cast<uint32_t>(key >> 3), (key & 7) == 2};
    const bool is_message = field.tag <= tag::profile::string || field.tag == tag::profile::period_type;
    if (field.tag == 0 || field.tag > tag::profile::last ||
        (!field.has_bytes && (is_message || (key & 7) != 0))) {
      throw Error("a field is unknown");
    }
    const std::string_view digits = bytes.substr(1, 10);
    if (digits.size() < 10 && std::ranges::all_of(digits, [](char c) { return (c & 0x80) != 0; })) return;
    ByteReader in(bytes.substr(1));
    field.number = in.varint();
    if (field.has_bytes && field.number > in.rest().size()) return;
    if (field.has_bytes) field.bytes = in.bytes(field.number);
    bytes = in.rest();
    visit(field);
  }
}

struct Location {
  uint64_t mapping = 0;
  uint64_t address = 0;
  // A function and a line number each.
  std::vector<std::pair<uint64_t, uint64_t>> lines;
};

class Profile {
 public:
  Profile(const Input& input, Builder& builder) : input_(input), builder_(builder) {}

  void read() {
    pass([this](const ProtoField& field) { remember(field); });
    if (value_types_.empty() || value_types_.back().first >= strings_.size()) {
      throw Error(
          text("{} is a pprof profile that is cut or damaged before its names. Copy or write it again.",
               input_.name));
    }
    size_t chosen = value_types_.size() - 1;
    std::optional<size_t> counted;
    for (size_t i = 0; i < value_types_.size(); ++i) {
      if (default_type_ != 0 && string(value_types_[i].first) == string(default_type_)) chosen = i;
      if (string(value_types_[i].first) == "samples") counted = i;
    }
    for (size_t i = 0; i < value_types_.size(); ++i) {
      if (i != chosen && i != counted) {
        builder_.skip(text("Kinds of value besides {}", string(value_types_[chosen].first)));
      }
    }
    static const std::map<std::string_view, uint64_t> times = {
        {"nanoseconds", 1}, {"microseconds", 1000}, {"milliseconds", 1'000'000}, {"seconds", 1'000'000'000}};
    const auto time = times.find(string(value_types_[chosen].second));
    StackRows rows(builder_, time != times.end() ? "ns" : std::string(string(value_types_[chosen].first)));
    std::vector<uint64_t> values;
    pass([&](const ProtoField& field) {
      if (field.tag != tag::profile::sample) return;
      read_sample(field.bytes, values);
      if (static_cast<int64_t>(values[chosen]) < 0) return builder_.skip("Samples with a value under 0");
      const uint64_t weight = values[chosen] * (time != times.end() ? time->second : 1);
      rows.add(frames_, counted ? std::max<uint64_t>(values[*counted], 1) : values[chosen], weight);
    });
  }

 private:
  template <class Visit>
  void pass(const Visit& visit) {
    Window window(input_, Source::As::bytes, builder_);
    bool is_damaged = false;
    while (!is_damaged && window.extend()) {
      std::string_view rest = window.bytes();
      try {
        take_fields(rest, visit);
      } catch (const Error&) {
        is_damaged = true;
      }
      window.advance(window.bytes().size() - rest.size());
    }
    if ((!is_damaged && window.bytes().empty()) || std::exchange(has_warned_, true)) return;
    builder_.report(
        {"file_malformed",
         text("{} is cut or damaged at byte {}. All before that is read. If this is a copy, copy it again.",
              input_.name, window.offset()),
         trace::all_sources});
  }

  void remember(const ProtoField& field) {
    const auto number = [&field](uint32_t inner) { return field_of(field.bytes, inner).number; };
    if (field.tag == tag::profile::string) strings_.push_back(texts_.intern(field.bytes));
    if (field.tag == tag::profile::default_type) default_type_ = field.number;
    if (field.tag == tag::profile::time) builder_.run().set("wall_ns", field.integer());
    if (field.tag == tag::profile::mapping) mappings_[number(tag::id)] = number(tag::mapping::file);
    if (field.tag == tag::profile::value_type) {
      value_types_.emplace_back(number(tag::value_type::name), number(tag::value_type::unit));
    }
    if (field.tag == tag::profile::function) {
      const uint64_t name = number(tag::function::name);
      functions_[number(tag::id)] = {name != 0 ? name : number(tag::function::system_name),
                                     number(tag::function::file)};
    }
    if (field.tag != tag::profile::location) return;
    Location& location =
        locations_[number(tag::id)] = {number(tag::location::mapping), number(tag::location::address)};
    each_field(field.bytes, [&location](const ProtoField& inner) {
      if (inner.tag != tag::location::line) return;
      location.lines.emplace_back(field_of(inner.bytes, tag::line::function).number,
                                  field_of(inner.bytes, tag::line::number).number);
    });
  }

  std::string_view string(uint64_t index) const {
    if (index < strings_.size()) return texts_[strings_[index]];
    builder_.report(
        {"name_missing",
         text("Names that {} lacks: {{count}}. It is cut or damaged. Copy or write it again.", input_.name),
         "cpu"});
    return trace::SegmentNames::lost;
  }

  // Both a sample's locations and a location's lines come innermost first.
  void add_frames(const Location& location) {
    const std::string_view module = string(mappings_[location.mapping]);
    if (location.lines.empty()) frames_.push_back({.module = module, .address = location.address});
    for (size_t i = 0; i < location.lines.size() && frames_.size() <= max_depth; ++i) {
      const auto [name, file] = functions_[location.lines[i].first];
      frames_.push_back({string(name), module, string(file), static_cast<uint32_t>(location.lines[i].second),
                         0, i + 1 < location.lines.size() ? trace::Frame::inlined : 0});
    }
  }

  void read_sample(std::string_view sample, std::vector<uint64_t>& values) {
    frames_.clear();
    values.clear();
    each_field(sample, [&](const ProtoField& field) {
      if (field.tag == tag::sample::value) {
        field.each_number([&](uint64_t value) { values.push_back(value); });
      }
      if (field.tag == tag::sample::label) builder_.skip("Labels of samples");
      if (field.tag != tag::sample::location) return;
      field.each_number([this](uint64_t id) {
        if (frames_.size() <= max_depth) add_frames(locations_[id]);
      });
    });
    values.resize(value_types_.size());
    std::ranges::reverse(frames_);
  }

  const Input& input_;
  Builder& builder_;
  bool has_warned_ = false;
  StringTable texts_;
  std::vector<uint32_t> strings_;
  std::vector<std::pair<uint64_t, uint64_t>> value_types_;
  uint64_t default_type_ = 0;
  std::unordered_map<uint64_t, uint64_t> mappings_;
  std::unordered_map<uint64_t, std::pair<uint64_t, uint64_t>> functions_;
  std::unordered_map<uint64_t, Location> locations_;
  std::vector<NamedFrame> frames_;
};

}  // namespace

bool is_pprof(std::string_view start) {
  size_t count = 0;
  bool has_empty_string = false;
  try {
    take_fields(start, [&](const ProtoField& field) {
      ++count;
      has_empty_string |= field.tag == tag::profile::string && field.bytes.empty();
      if (field.tag < tag::profile::string) each_field(field.bytes, [](const ProtoField&) {});
    });
  } catch (const Error&) {
    return count >= 32;
  }
  return count >= 32 || (count >= 3 && has_empty_string);
}

void convert_pprof(std::span<const Input> inputs, Builder& builder) {
  builder.run().set("imported_from", "pprof");
  Profile(inputs[0], builder).read();
}

}  // namespace timeloom::import::stacks
