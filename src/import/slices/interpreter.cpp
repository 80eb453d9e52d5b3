#include "import/slices/interpreter.h"

#include <cmath>

#include "base/decimal.h"
#include "base/text.h"
#include "import/amd/domains.h"
#include "import/slices/collectives.h"
#include "trace/secrets.h"
#include "trace/standard_types.h"

namespace timeloom::import {
namespace {

using trace::Type;
using Dimensions = std::array<uint64_t, 3>;

// "[8, 2, 1]", "(8,2,1)" or "16".
Dimensions dimensions_of(std::string_view text) {
  if (text.empty()) return {};
  Dimensions all = {1, 1, 1};
  size_t count = 0;
  bool in_number = false;
  for (const char c : text) {
    const bool is_digit = c >= '0' && c <= '9';
    if (is_digit && !in_number && count++ == all.size()) break;
    if (is_digit) all[count - 1] = (in_number ? all[count - 1] * 10 : 0) + static_cast<uint64_t>(c - '0');
    in_number = is_digit;
  }
  return all;
}

}  // namespace

std::optional<int64_t> Interpreter::integer(Known key) const {
  return (*this)[key].empty() ? std::nullopt : parse_decimal((*this)[key]);
}

// Our own exports say which API it is.
const char* Interpreter::source_or(const char* otherwise) const {
  for (const char* source : {"vulkan", "opengl", "dx12", "opencl"}) {
    if ((*this)[Known::source] == source) return source;
  }
  const char* named =
      (*this)[Known::source].empty() ? nullptr : amd::source_of_domain((*this)[Known::source]);
  return named != nullptr ? named : otherwise;
}

// Text is made only of what has not been seen before.
trace::StringId Interpreter::fields_of(const Slice& slice) {
  if (std::exchange(fields_segment_, writer_.segment()) != fields_segment_) fields_by_hash_.clear();
  const auto each = [&](const auto& visit) {
    for (size_t i = 0; i < slice.arguments.size(); ++i) {
      if (layout_->targets[i] == Known::field) visit(slice.arguments[i]);
    }
  };
  uint64_t hash = 0;
  each([&hash](const JsonMember& member) {
    hash = hash_of(member.value.bytes, hash_of(member.key, hash + member.value.kind));
  });
  const auto [found, is_new] = fields_by_hash_.try_emplace(hash);
  if (!is_new) return found->second;
  std::string object;
  each([&object](const JsonMember& member) {
    append_json_string(object += object.empty() ? '{' : ',', member.key);
    const std::optional<std::string> masked = trace::masked_value(member.key, member.value.bytes);
    append_json(object += ':', masked ? JsonValue{*masked, JsonValue::text} : member.value);
  });
  if (object.size() >= trace::max_string_size) builder_.skip("Sets of arguments that are over 1 MiB");
  if (object.empty() || object.size() >= trace::max_string_size) return found->second;
  return found->second = writer_.intern(object + '}');
}

void Interpreter::sort_arguments(const Slice& slice) {
  layout_ = &layouts_.of(slice);
  known_ = {};
  more_values_.clear();
  for (size_t i = 0; i < slice.arguments.size(); ++i) {
    const std::string_view value = slice.arguments[i].value.bytes;
    const Known target = layout_->targets[i];
    if (target < Known::count) known_[static_cast<size_t>(target)] = value;
    if (target != Known::column) continue;
    more_values_.push_back(layout_->meaning.kind == SliceKind::counters
                               ? std::bit_cast<uint64_t>(parse_real(value).value_or(NAN))
                               : static_cast<uint64_t>(parse_decimal(value).value_or(0)));
  }
  if (layout_->has_fields) more_values_.push_back(number(fields_of(slice)));
}

// The event at hand, with the values of the type's standard columns. `variant` tells a layout's types apart.
// Any values beyond those of the layout are a collective's.
template <class Make>
void Interpreter::write(uint64_t variant, const Make& make_type, std::initializer_list<uint64_t> first) {
  variant = variant * 31 + reinterpret_cast<uintptr_t>(layout_->meaning.source) +
            reinterpret_cast<uintptr_t>(layout_->meaning.domain) * 7;
  auto found = std::ranges::find(layout_->types, variant, [](const auto& entry) { return entry.first; });
  if (found == layout_->types.end()) {
    Type type = make_type();
    type.columns.resize(first.size());
    type.columns.insert(type.columns.end(), layout_->columns.begin(), layout_->columns.end());
    if (layout_->has_fields) type.columns.push_back({"fields", trace::ColumnKind::string});
    if (type.columns.size() < first.size() + more_values_.size()) {
      std::ranges::copy(Collective::columns(), std::back_inserter(type.columns));
    }
    found = layout_->types.emplace(found, variant, writer_.declare(type));
  }
  values_.assign(first);
  values_.insert(values_.end(), more_values_.begin(), more_values_.end());
  builder_.add(found->second, event_, values_.data());
}

trace::TrackId Interpreter::add(const Slice& slice) {
  sort_arguments(slice);
  event_ = {{}, slice.start, slice.end, {}, slice.flags};
  if (!(*this)[Known::unfinished].empty()) event_.flags = trace::unfinished;
  // Perfetto pairs ends by nesting, which goes wrong for spans that overlap. ROCm's tools say which is meant.
  const int64_t begin = integer(Known::begin_ns).value_or(-1), end = integer(Known::end_ns).value_or(-1);
  if (begin >= 0 && end >= begin && end - begin < trace::time_limit && slice.form != Slice::instant) {
    event_.end = event_.start + (end - begin);
  }
  const SliceKind kind = slice.form == Slice::instant ? SliceKind::range : layout_->meaning.kind;
  if (kind > SliceKind::call && kind <= SliceKind::counters) {
    add_on_device(slice);
    return event_.track;
  }
  const bool is_about_all =
      kind == SliceKind::capture || (kind == SliceKind::overhead && slice.place.pid < 0);
  event_.track =
      is_about_all
          ? builder_.tracks().host()
          : builder_.tracks().thread({slice.place.pid, integer(Known::tid).value_or(slice.place.tid)});
  event_.name = writer_.intern(kind == SliceKind::call ? trace::api_name(slice.name) : slice.name);
  const char* source = layout_->meaning.source;
  if (kind == SliceKind::range) add_range(slice);
  if (kind == SliceKind::call) add_call(slice);
  if (kind == SliceKind::os_call) write(0, [] { return trace::os_call_type("call", {}, {}); }, {});
  if (kind == SliceKind::overhead) write(0, [source] { return trace::overhead_type(source); }, {});
  if (kind == SliceKind::other) add_other();
  if (kind == SliceKind::capture) {
    write(0, [source] { return Type{source, "capture", trace::Shape::span, {trace::role::capture}}; }, {});
  }
  return event_.track;
}

void Interpreter::add_other() {
  const auto make_type = [this] {
    Type type = {layout_->meaning.source, "span"};
    type.attributes.set("category", layout_->category);
    return type;
  };
  write(0, make_type, {});
}

void Interpreter::add_range(const Slice& slice) {
  const Meaning& meaning = layout_->meaning;
  constexpr size_t most_domains = 1000;
  const std::string_view domain = (*this)[Known::domain].empty() || layout_->types.size() > most_domains
                                      ? meaning.domain
                                      : (*this)[Known::domain];
  const bool is_mark = slice.form == Slice::instant || (meaning.is_of_rocm && event_.end == event_.start);
  if (meaning.kind == SliceKind::range && *meaning.domain == 'P' && slice.place.pid > 0) {
    builder_.tracks().offer_default_owner(slice.place.pid);
  }
  const auto make_type = [&] {
    const trace::Domain named = {meaning.source, std::string(domain)};
    Type type = is_mark                      ? mark_type(named)
                : slice.form == Slice::async ? start_end_type(named)
                                             : push_pop_type(named);
    if (!layout_->category.empty()) type.attributes.set("category", layout_->category);
    return type;
  };
  write(hash_of(domain, is_mark ? 8 : 9 + slice.form), make_type, {});
}

void Interpreter::add_call(const Slice& slice) {
  const bool is_hip = slice.name.starts_with("hip") || slice.name.starts_with("__hip");
  const char* source = source_or(is_hip ? "hip" : layout_->meaning.source);
  if (gpu_source_ == nullptr || is_hip) gpu_source_ = source;
  last_caller_ = slice.place.pid;
  builder_.tracks().offer_default_owner(slice.place.pid);
  const bool waits = slice.name.find("Synchronize") != std::string_view::npos;
  if (slice.name.find("EventRecord") != std::string_view::npos) {
    recordings_.add({natural(Known::correlation), false, event_.end, {}});
  }
  write(reinterpret_cast<uintptr_t>(source) * 2 + (waits ? 1 : 0),
        [&] { return trace::api_call_type(source, layout_->meaning.is_of_driver, waits); },
        {natural(Known::correlation), natural(Known::result)});
}

QueueKey Interpreter::queue_of(const Slice& slice) {
  const bool is_of_rocm = layout_->meaning.is_of_rocm;
  QueueKey key = {slice.place.pid, is_of_rocm ? 0 : slice.place.pid, integer(Known::context).value_or(0),
                  integer(Known::stream)};
  if (!(*this)[Known::device].empty()) {
    key.device = amd::number_in((*this)[Known::device]);
  } else if (is_of_rocm) {
    // As in "GPU Kernel Dispatch [1] Queue 2".
    const std::string_view track = builder_.tracks().thread_facts(slice.place).name;
    if (const size_t at = track.find('['); at != std::string_view::npos && !track.starts_with("STREAM")) {
      key.device = amd::number_in(track.substr(at));
    }
  }
  if (!key.stream && (*this)[Known::stream].empty()) key.stream = is_of_rocm ? key.context : slice.place.tid;
  if (key.stream < 0 || key.stream >= UINT32_MAX) key.stream.reset();
  // PyTorch's annotations of a stream name no context, and follow its kernels.
  if (int64_t& last = contexts_[key.device];
      (*this)[Known::context].empty() && layout_->meaning.kind != SliceKind::kernel && !is_of_rocm) {
    key.context = last;
  } else {
    last = key.context;
  }
  return key;
}

void Interpreter::add_on_device(const Slice& slice) {
  using enum SliceKind;
  const Meaning& meaning = layout_->meaning;
  const char* source = source_or(meaning.is_of_rocm || gpu_source_ == nullptr ? meaning.source : gpu_source_);
  const QueueKey queue = queue_of(slice);
  std::optional<int64_t> owner = meaning.is_of_rocm ? slice.place.pid : last_caller_;
  if (integer(Known::process)) owner = integer(Known::process);
  event_.track = builder_.tracks().queue(queue, owner);
  const SliceKind kind = meaning.is_of_rocm && slice.name.starts_with("MEMORY_COPY") ? copy : meaning.kind;
  if (kind == kernel) return add_kernel(slice, source);

  const auto variant = reinterpret_cast<uintptr_t>(source) * 16 + static_cast<uint64_t>(kind);
  const uint64_t correlation = natural(Known::correlation);
  const auto [from, to] = memory_kinds(slice.name);
  event_.name = writer_.intern(kind == copy   ? copy_direction(slice.name)
                               : kind == fill ? "memset"
                                              : slice.name);
  if (kind == copy) {
    write(variant, [source] { return trace::copy_type(source); },
          {correlation, natural(Known::bytes), text_id(from), text_id(to), 0, 0, natural(Known::graph_node)});
  } else if (kind == fill) {
    write(variant, [source] { return trace::fill_type(source); },
          {correlation, natural(Known::bytes), text_id(from), 0, natural(Known::graph_node)});
  } else if (kind == graph) {
    write(variant, [source] { return trace::graph_type(source); }, {correlation, natural(Known::graph)});
  } else if (kind == synchronization) {
    add_synchronization(source, queue, owner);
  } else if (kind == counters) {
    const auto make_type = [source] {
      Type type = trace::counters_type(source, {});
      type.shape = trace::Shape::span;
      return type;
    };
    write(variant, make_type, {correlation, number(kernels_.of(slice.name).base), 0});
  } else {
    add_other();
  }
}

void Interpreter::add_kernel(const Slice& slice, const char* source) {
  const KernelNames::Forms name = kernels_.of(slice.name);
  event_.name = name.full;
  Dimensions grid = dimensions_of((*this)[Known::grid]);
  const Dimensions block = dimensions_of((*this)[Known::block]);
  if (layout_->meaning.is_of_rocm) grid = amd::in_workgroups(grid, block);
  const uint64_t dynamic_shared = std::min(natural(Known::dynamic_shared), natural(Known::shared));
  const bool has_details = !(*this)[Known::collective].empty();
  if (has_details) {
    const Collective details = {(*this)[Known::collective],   (*this)[Known::element_type],
                                (*this)[Known::communicator], natural(Known::elements_in),
                                natural(Known::elements_out), natural(Known::ranks)};
    const auto values = details.values(writer_);
    more_values_.insert(more_values_.end(), values.begin(), values.end());
  }
  write(reinterpret_cast<uintptr_t>(source) * 16 + 12 + (name.is_collective ? 1 : 0) + (has_details ? 2 : 0),
        [&] { return trace::kernel_type(source, name.is_collective); },
        {natural(Known::correlation), number(name.base), number(name.mangled), grid[0], grid[1], grid[2],
         block[0], block[1], block[2], natural(Known::registers), natural(Known::shared) - dynamic_shared,
         dynamic_shared, natural(Known::local), natural(Known::graph_node)});
}

// The id of the call that recorded an event stands for that event, since it is used only once.
void Interpreter::add_synchronization(const char* source, QueueKey queue, std::optional<int64_t> owner) {
  static const std::map<std::string_view, uint64_t> kinds = {
      {"Event Sync", 1}, {"Stream Wait Event", 2}, {"Stream Sync", 3}, {"Context Sync", 4}};
  if (const auto kind = kinds.find(writer_.text(event_.name)); kind != kinds.end()) {
    event_.name = writer_.intern(trace::synchronization_kind(kind->second));
  }
  const auto event = static_cast<uint64_t>(std::max<int64_t>(integer(Known::wait_record).value_or(0), 0));
  queue.stream = integer(Known::wait_stream);
  if (event != 0 && queue.stream >= 0) {
    recordings_.add({event, true, 0, builder_.tracks().queue(queue, owner)});
  }
  const auto make_type = [source] {
    Type type = trace::synchronization_type(source);
    type.columns.push_back({"wait_on_stream", trace::ColumnKind::integer});
    return type;
  };
  write(reinterpret_cast<uintptr_t>(source), make_type,
        {natural(Known::correlation), event, 0, static_cast<uint64_t>(queue.stream.value_or(-1))});
}

void Interpreter::add_flow(trace::TrackId track, trace::Nanos time, std::string_view category,
                           std::string_view name, uint64_t id, FlowEnd end) {
  constexpr size_t most_types = 1024;
  const auto [type, is_new] =
      flow_types_.try_emplace({std::string(flow_types_.size() < most_types ? category : ""), end});
  if (is_new) {
    const std::string kind = "flow " + type->first.first;
    trace::Column column = {"id"};
    if (end != FlowEnd::start) column.links.push_back({kind, trace::LinkScope::host, trace::LinkEnd::effect});
    if (end != FlowEnd::finish) column.links.push_back({kind, trace::LinkScope::host, trace::LinkEnd::cause});
    type->second = writer_.declare({"trace", trace::flow_type_name, trace::Shape::instant, {}, {column}});
  }
  // 0 is an id like any other here, but is no link in the model.
  builder_.add(type->second, {track, time, time, writer_.intern(name)}, {id != 0 ? id : UINT64_MAX});
}

void Interpreter::finish() {
  Recording call{};
  recordings_.for_each([&](const Recording& next) {
    if (!next.is_wait) call = next;
    if (!next.is_wait || next.correlation != call.correlation) return;
    builder_.between_events();
    builder_.add(writer_.declare(trace::event_record_type(gpu_source_)),
                 {next.queue, call.time, call.time, writer_.intern("Event record")},
                 {call.correlation, call.correlation, 0});
    call = {};
  });
}

}  // namespace timeloom::import
