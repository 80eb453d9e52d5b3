#include "export/slice_text.h"

#include <algorithm>

#include "base/decimal.h"
#include "base/format.h"
#include "report/stack_totals.h"
#include "trace/standard_types.h"

namespace timeloom::exports {
namespace {

namespace role = trace::role;
using trace::ColumnKind;

std::string category_of(const trace::Type& type) {
  if (!type.attributes.get("category").empty()) return std::string(type.attributes.get("category"));
  if (type.has(role::range) || type.has(role::mark)) {
    const std::string_view domain = type.attributes.get("domain");
    return domain == "PyTorch" && type.has(role::range) ? "cpu_op" : "user_annotation";
  }
  if (type.has(role::call) && type.source == "osrt") return "os_runtime";
  if (type.has(role::call) && trace::is_launch_call(type)) {
    return type.name == "driver call" ? "cuda_driver" : "cuda_runtime";
  }
  if (type.has(role::call)) return type.source;
  if (type.has(role::counters) && type.source != "cpu") return "cuda_profiler_range";
  for (const auto& [has, category] : {std::pair(role::kernel, "kernel"),
                                      {role::copy, "gpu_memcpy"},
                                      {role::fill, "gpu_memset"},
                                      {role::graph, "gpu_graph"},
                                      {role::wait, "cuda_sync"},
                                      {role::capture, "Trace"}}) {
    if (type.has(has)) return category;
  }
  return type.has(role::call_stack) ? role::call_stack : type.name;
}

// "" for a column that says nothing here, or that describe_work() gives in another form.
std::string key_of(const trace::Type& type, const std::string& column) {
  static const std::map<std::string_view, std::string_view> keys = {
      {"registers", "registers per thread"},
      {"dynamic_shared", "dynamic shared memory"},
      {"graph_node", "graph node id"},
      {"graph", "graph id"},
      {"depth", ""},
      {"payload_kind", ""},
      {"base_name", ""},
      {"static_shared", ""},
      {"source_memory", ""},
      {"destination_memory", ""}};
  if (const auto found = keys.find(column); found != keys.end()) return std::string(found->second);
  if (column == "event" && type.column("wait_on_stream")) return "wait_on_cuda_event_record_corr_id";
  if (!type.has(role::kernel)) return column;
  if (column == "ranks") return "Group size";
  const bool is_derived = column == "operation" || column == "communicator" || column == "bytes";
  return is_derived || column.starts_with("grid_") || column.starts_with("block_") ? "" : column;
}

}  // namespace

SliceText::SliceText(trace::Run& run, const std::map<trace::TrackId, int64_t>& pids)
    : run_(run), pids_(pids) {}

SliceText::Plan SliceText::make_plan(const trace::Type& type) const {
  Plan plan = {category_of(type)};
  if (type.has(role::kernel)) plan.form = Form::kernel;
  if (type.has(role::copy)) plan.form = Form::copy;
  if (type.has(role::fill)) plan.form = Form::fill;
  if (plan.category == "cuda_sync") plan.form = Form::synchronization;
  const std::string_view domain = type.attributes.get("domain");
  if (!domain.empty() && plan.category != "cpu_op" && plan.category != "python_function" &&
      plan.category != "Operator") {
    plan.constants.push_back({"nvtx domain", {domain, JsonValue::text}});
  }
  if (type.source != "cuda" && (plan.form != Form::plain || trace::is_launch_call(type))) {
    plan.constants.push_back({"gpu api", {type.source, JsonValue::text}});
  }
  for (size_t i = 0; i < type.columns.size(); ++i) {
    std::string key = key_of(type, type.columns[i].name);
    if (!key.empty() && type.columns[i].kind <= ColumnKind::track) {
      plan.columns.emplace_back(i, std::move(key));
    }
  }
  return plan;
}

std::string& SliceText::scratch() {
  if (texts_used_ == texts_.size()) texts_.emplace_back();
  return texts_[texts_used_++].erase();
}

void SliceText::add(std::string_view key, int64_t value) {
  std::string& digits = scratch();
  append_integer(digits, value);
  arguments_.push_back({key, {digits}});
}

void SliceText::add_place(trace::TrackId queue) {
  const trace::Track& track = run_.track(queue);
  if (track.kind != trace::track_kind::queue) return;
  add("device", track.attributes.integer("device_index").value_or(0));
  add("context", track.attributes.integer("context").value_or(0));
  // Tools take all that has a "stream" for work of the GPU.
  add(plan_->category == "gpu_user_annotation" ? "stream_id" : "stream",
      track.attributes.integer("stream").value_or(-1));
  if (const auto owner = pids_.find(track.owner); owner != pids_.end()) add("process", owner->second);
}

void SliceText::add_fields(std::string_view object) {
  const size_t before = arguments_.size();
  try {
    JsonCursor cursor(object, repaired_);
    if (cursor.peek() != '{') cursor.fail(JsonFailure::malformed);
    cursor.members([&](std::string_view key) { arguments_.push_back({key, cursor.value()}); });
  } catch (const JsonFailure&) {
    arguments_.resize(before);
    arguments_.push_back({"fields", {object, JsonValue::text}});
  }
}

void SliceText::add_column(const Item& item, size_t column, std::string_view key) {
  const uint64_t value = item.values[column];
  ColumnKind kind = item.type.columns[column].kind;
  const std::optional<size_t> payload_kind =
      key == "payload" ? item.type.column("payload_kind") : std::nullopt;
  if (payload_kind) {
    const auto form = static_cast<trace::PayloadKind>(item.values[*payload_kind]);
    if (form == trace::PayloadKind::none) return;
    kind = form == trace::PayloadKind::real      ? ColumnKind::real
           : form == trace::PayloadKind::integer ? ColumnKind::integer
                                                 : ColumnKind::natural;
  } else if (value == 0 && (kind != ColumnKind::integer || key == "result") && kind != ColumnKind::real &&
             key != "correlation" && key != "bytes") {
    return;
  }
  const trace::Names& names = run_.names();
  const auto id = static_cast<uint32_t>(value);
  if (kind == ColumnKind::string && key == "fields") return add_fields(names[trace::StringId{id}]);
  if (kind == ColumnKind::string) {
    return arguments_.push_back({key, {names[trace::StringId{id}], JsonValue::text}});
  }
  if (kind == ColumnKind::real) {
    return arguments_.push_back({key, {scratch() = text("{}", std::bit_cast<double>(value))}});
  }
  if (kind == ColumnKind::track) return add(key, run_.tid(trace::TrackId{id}).value_or(0));
  if (kind == ColumnKind::stack) {
    return arguments_.push_back(
        {key, {scratch() = report::stack_text(names, trace::StackId{id}), JsonValue::text}});
  }
  kind == ColumnKind::integer || value <= INT64_MAX
      ? add(key, static_cast<int64_t>(value))
      : arguments_.push_back({key, {scratch() = std::to_string(value)}});
}

void SliceText::describe_work(const Item& item) {
  const auto value = [&item](std::string_view name, ColumnKind kind = ColumnKind::natural) {
    const std::optional<size_t> column = item.type.column(name);
    return column && item.type.columns[*column].kind == kind ? item.values[*column] : 0;
  };
  const auto label = [&](std::string_view name) {
    return run_.names()[trace::StringId{static_cast<uint32_t>(value(name, ColumnKind::string))}];
  };
  if (plan_->form == Form::kernel) {
    const auto triple = [&](const char* x, const char* y, const char* z) {
      return JsonValue{scratch() = text("[{},{},{}]", value(x), value(y), value(z)), JsonValue::nested};
    };
    arguments_.push_back({"grid", triple("grid_x", "grid_y", "grid_z")});
    arguments_.push_back({"block", triple("block_x", "block_y", "block_z")});
    return add("shared memory", static_cast<int64_t>(value("static_shared") + value("dynamic_shared")));
  }
  if (plan_->form == Form::synchronization) {
    static const std::map<std::string_view, std::string_view> names = {
        {"Event sync", "Event Sync"},
        {"Stream wait sync", "Stream Wait Event"},
        {"Stream sync", "Stream Sync"},
        {"Context sync", "Context Sync"}};
    if (const auto found = names.find(name_); found != names.end()) name_ = found->second;
    return arguments_.push_back({"cuda_sync_kind", {name_, JsonValue::text}});
  }
  std::string& name = scratch() = plan_->form == Form::fill ? "Memset" : "Memcpy ";
  if (plan_->form == Form::copy) {
    const size_t to = name_.find("-to-");
    const bool is_short =
        to != std::string_view::npos && to + 4 < name_.size() && !name_.starts_with("Unified");
    name += is_short ? text("{}to{}", name_[0], name_[to + 4]) : std::string(name_);
  }
  const std::string_view from = label("source_memory"), to = label("destination_memory");
  if (!from.empty() || !to.empty()) {
    name += plan_->form == Form::fill ? text(" ({})", from) : text(" ({} -> {})", from, to);
  }
  name_ = name;
  const double rate =
      static_cast<double>(value("bytes")) / static_cast<double>(std::max<int64_t>(item.event.duration(), 1));
  arguments_.push_back({"memory bandwidth (GB/s)", {scratch() = text("{}", rate)}});
}

void SliceText::describe(const Item& item) {
  const auto [found, is_new] = plans_.try_emplace(item.type_id);
  if (is_new) found->second = make_plan(item.type);
  plan_ = &found->second;
  texts_used_ = 0;
  repaired_.clear();
  name_ = run_.names()[item.event.name];
  arguments_.assign(plan_->constants.begin(), plan_->constants.end());
  add_place(item.event.track);
  for (const auto& [column, key] : plan_->columns) add_column(item, column, key);
  if (plan_->form != Form::plain) describe_work(item);
  if (item.event.flags != 0) arguments_.push_back({"unfinished", {"true"}});
}

}  // namespace timeloom::exports
