#include "import/amd/records.h"

#include <cmath>

#include "base/bytes.h"
#include "base/format.h"
#include "trace/standard_types.h"

namespace timeloom::import::amd {
namespace {

constexpr const char* hip = "hip";
constexpr size_t most_counters = 1000;
constexpr size_t most_types = 1000;

// The record of a value, which the first of a dispatch follows with the Dispatch.
struct Counted {
  uint32_t kernel;
  uint32_t counter;
  double value;
};

}  // namespace

template <class Make>
trace::TypeId Records::type(std::string key, const Make& make) {
  const auto [found, is_new] = types_.try_emplace(std::move(key));
  if (is_new) found->second = writer_.declare(make());
  return found->second;
}

void Records::add_region(std::string_view domain, std::string_view name, ThreadKey thread,
                         trace::Interval time, uint64_t correlation) {
  builder_.between_events();
  const char* source = source_of_domain(domain);
  // A range that was started and stopped by its id may have no thread.
  const bool has_thread = thread.tid != 0 || thread.pid == 0;
  if (!has_thread) thread.tid = thread.pid;
  builder_.tracks().offer_default_owner(thread.pid);
  const trace::Event event = {builder_.tracks().thread(thread), time.start, time.end, writer_.intern(name)};
  if (source != nullptr && source != std::string_view("roctx")) {
    const bool waits =
        name.find("Synchronize") != std::string_view::npos || name.starts_with("hsa_signal_wait");
    const auto make = [&] { return trace::api_call_type(source, source == std::string_view("hsa"), waits); };
    return builder_.add(type(std::string(waits ? "w" : "c") + source, make), event, {correlation, 0});
  }
  const char form = time.start == time.end ? 'm' : has_thread ? 'p' : 's';
  const std::string category(source == nullptr && types_.size() < most_types ? domain : "");
  const auto make = [&] {
    const trace::Domain named = {category.empty() ? "roctx" : "trace"};
    trace::Type made = form == 'm'   ? mark_type(named)
                       : form == 'p' ? push_pop_type(named)
                                     : start_end_type(named);
    made.columns.clear();
    if (!category.empty()) made.attributes.set("category", category);
    return made;
  };
  builder_.add(type(form + category, make), event, {});
}

trace::Event Records::event_of(const Work& work, trace::StringId name) {
  const QueueKey key = {work.pid.value_or(-1), work.agent, work.queue, work.stream.value_or(work.queue)};
  return {builder_.tracks().queue(key, work.pid), work.time.start, work.time.end, name};
}

void Records::add_kernel(const Dispatch& dispatch, std::string_view name) {
  builder_.between_events();
  has_kernels_ = true;
  const KernelNames::Forms forms = kernels_.of(name);
  const auto& [work, grid, block, registers, shared, scratch] = dispatch;
  builder_.add(
      type(forms.is_collective ? "K" : "k", [&] { return trace::kernel_type(hip, forms.is_collective); }),
      event_of(work, forms.full),
      {work.correlation, number(forms.base), number(forms.mangled), grid[0], grid[1], grid[2], block[0],
       block[1], block[2], registers, shared, 0, scratch, 0});
}

int64_t Records::agent_of_copy(std::string_view name, int64_t source, int64_t destination) {
  return std::string_view(copy_direction(name)).starts_with("Host") ? destination : source;
}

void Records::add_copy(const Work& work, std::string_view name, uint64_t bytes) {
  builder_.between_events();
  builder_.add(type("y", [] { return trace::copy_type(hip); }),
               event_of(work, writer_.intern(copy_direction(name))),
               {work.correlation, bytes, 0, 0, 0, 0, 0});
}

void Records::add_fill(const Work& work, uint64_t bytes) {
  builder_.between_events();
  builder_.add(type("f", [] { return trace::fill_type(hip); }), event_of(work, writer_.intern("memset")),
               {work.correlation, bytes, 0, 0, 0});
}

void Records::add_allocation(const Work& work, bool is_release, uint64_t address, uint64_t bytes) {
  builder_.between_events();
  trace::Event event =
      event_of(work, writer_.intern(is_release ? trace::release_name : trace::allocation_name));
  event.start = event.end;
  builder_.add(type("a", [] { return trace::allocation_type(hip); }), event,
               {work.correlation, address, bytes, 0, 0});
}

void Records::add_counter(const Dispatch& dispatch, int64_t id, std::string_view kernel,
                          std::string_view name, double value) {
  // "TCC_HIT[7]" is that of one channel.
  if (name.ends_with(']')) name = name.substr(0, name.rfind('['));
  const Counted counted = {counted_kernels_.intern(kernel), counter_names_.intern(name), value};
  if (counted.counter == 0 || counted.counter > most_counters) {
    return builder_.skip(text("Values of counters with no name, or beyond the first {}", most_counters));
  }
  const KeyedSorter::Key key = {dispatch.work.pid.value_or(0), id, dispatch.work.time.start, counted.kernel};
  std::string record(bytes_of(counted));
  if (std::exchange(last_counted_, key) != key) record += bytes_of(dispatch);
  counters_.add(key, record);
}

void Records::finish() {
  std::vector<trace::Column> columns;
  for (uint32_t id = 1; id < std::min(counter_names_.size(), most_counters + 1); ++id) {
    columns.push_back({std::string(counter_names_[id]), trace::ColumnKind::real});
  }
  const bool needs_kernels = !has_kernels_;
  std::optional<KeyedSorter::Key> current;
  Dispatch dispatch;
  std::vector<double> sums;
  const auto write = [&] {
    if (!current) return;
    const std::string_view name = counted_kernels_[static_cast<uint32_t>((*current)[3])];
    if (needs_kernels && dispatch.work.time.end != 0) add_kernel(dispatch, name);
    builder_.between_events();
    const KernelNames::Forms forms = kernels_.of(name);
    std::vector<uint64_t> values = {dispatch.work.correlation, number(forms.base), number(forms.mangled)};
    for (const double sum : sums) values.push_back(std::bit_cast<uint64_t>(sum));
    trace::Event event = event_of(dispatch.work, forms.full);
    if (event.start == 0 && !builder_.time().empty()) event.start = builder_.time().start;
    event.end = event.start;
    builder_.add(type("n", [&] { return trace::counters_type(hip, columns); }), event, values.data());
  };
  counters_.drain([&](const KeyedSorter::Key& key, std::string_view record) {
    if (current != key) {
      write();
      current = key;
      sums.assign(columns.size(), NAN);
    }
    const auto counted = load<Counted>(record.data());
    if (record.size() > sizeof counted) dispatch = load<Dispatch>(&record[sizeof counted]);
    double& sum = sums[counted.counter - 1];
    sum = std::isnan(sum) ? counted.value : sum + counted.value;
  });
  write();
}

}  // namespace timeloom::import::amd
