#include "probe/opengl/context.h"

#include <cstdio>

namespace timeloom::opengl {
namespace {

using portable::Api;
using portable::Reason;
namespace record = wire::portable;

// OpenGL's numbers, which are the same in OpenGL ES.
enum : uint32_t {
  gl_renderer = 0x1F01,
  gl_version = 0x1F02,
  gl_extensions = 0x1F03,
  gl_num_extensions = 0x821D,
  gl_query_counter_bits = 0x8864,
  gl_query_result = 0x8866,
  gl_query_result_available = 0x8867,
  gl_timestamp = 0x8E28,
  gl_query_buffer = 0x9192,
  gl_query_buffer_binding = 0x9193,
};

constexpr size_t max_queries = 16384;
constexpr uint64_t look_interval_ns = 10'000'000;
// For a program that never flushes.
constexpr size_t batches_between_looks = 256;

template <class Function>
bool load(Function& function, GetFunction get, const char* name, const char* suffix = "") {
  std::array<char, 64> whole{};
  std::snprintf(whole.data(), whole.size(), "%s%s", name, suffix);
  function = reinterpret_cast<Function>(get(whole.data()));
  return function != nullptr;
}

class Version {
 public:
  explicit Version(GetFunction get) {
    if (!load(get_text_, get, "glGetString") || !load(get_integer_, get, "glGetIntegerv")) return;
    const char* digits = text(gl_version) + std::strcspn(text(gl_version), "0123456789");
    if (digits[0] != '\0' && digits[1] == '.') number = (digits[0] - '0') * 10 + (digits[2] - '0');
    is_embedded = std::string_view(text(gl_version)).starts_with("OpenGL ES");
    if (number >= 30) load(get_item_, get, "glGetStringi");
  }

  const char* text(uint32_t name) const {
    const char* found = get_text_ != nullptr ? get_text_(name) : nullptr;
    return found != nullptr ? found : "";
  }

  // A core profile has only the list, and an old version only the text.
  bool has(const char* extension) const {
    if (number < 30) return number > 0 && std::strstr(text(gl_extensions), extension) != nullptr;
    int32_t count = 0;
    if (get_item_ != nullptr) get_integer_(gl_num_extensions, &count);
    for (int32_t i = 0; i < count; ++i) {
      const char* item = get_item_(gl_extensions, static_cast<uint32_t>(i));
      if (item != nullptr && std::strcmp(item, extension) == 0) return true;
    }
    return false;
  }

  int number = 0;  // 33 for 3.3
  bool is_embedded = false;

 private:
  const char* (*get_text_)(uint32_t) = nullptr;
  const char* (*get_item_)(uint32_t, uint32_t) = nullptr;
  void (*get_integer_)(uint32_t, int32_t*) = nullptr;
};

}  // namespace

void Context::prepare() {
  if (queue_ != 0) return;
  const Version version(get_function_);
  const bool is_es = version.is_embedded;
  const char* suffix = is_es ? "EXT" : "";
  void (*get_query)(uint32_t, uint32_t, int32_t*) = nullptr;
  has_timer_ = portable::wants_times(Api::opengl) &&
               (is_es ? version.has("GL_EXT_disjoint_timer_query")
                      : version.number >= 33 || version.has("GL_ARB_timer_query")) &&
               load(get_query, get_function_, "glGetQueryiv", suffix) &&
               load(gl_.get_integer, get_function_, "glGetIntegerv") &&
               load(gl_.make_queries, get_function_, "glGenQueries", suffix) &&
               load(gl_.delete_queries, get_function_, "glDeleteQueries", suffix) &&
               load(gl_.write_time, get_function_, "glQueryCounter", suffix) &&
               load(gl_.get_result, get_function_, "glGetQueryObjectui64v", suffix);
  int32_t bits = 0;
  if (has_timer_) get_query(gl_timestamp, gl_query_counter_bits, &bits);
  has_timer_ = bits > 0;
  if (has_timer_ && (!is_es || version.number >= 30)) {
    load(gl_.get_integer64, get_function_, "glGetInteger64v");
  }
  has_query_buffers_ = has_timer_ && !is_es &&
                       (version.number >= 44 || version.has("GL_ARB_query_buffer_object") ||
                        version.has("GL_AMD_query_buffer_object")) &&
                       load(gl_.bind_buffer, get_function_, "glBindBuffer");
  device_ =
      portable::add_device({.api = Api::opengl, .tick_ns = 1, .clock_bits = static_cast<uint32_t>(bits)},
                           version.text(gl_renderer), version.text(gl_version));
  queue_ = portable::add_queue(device_, is_es ? "OpenGL ES context" : "OpenGL context");
  read_clock();
}

void Context::read_clock() {
  if (gl_.get_integer64 == nullptr) return;
  clock_.read_if_due(device_, [this] {
    uint64_t value = 0;
    gl_.get_integer64(gl_timestamp, &value);
    return value != 0 ? std::optional(value) : std::nullopt;
  });
}

std::optional<uint32_t> Context::take_query() {
  return pool_.take([this](portable::List<uint32_t>& into) {
    std::array<uint32_t, 32> names{};
    if (all_queries_.size() >= max_queries) return;
    gl_.make_queries(names.size(), names.data());
    // A context that is lost gives none.
    if (names.back() != 0 && all_queries_.append(names)) into.append(names);
  });
}

void Context::begin_batch(const portable::Call& call) {
  end_batch();
  prepare();
  is_in_batch_ = true;
  range_ = innermost_range();
  if (!has_timer_) return portable::count_untimed(Api::opengl, Reason::no_timestamps);
  if (backlog_.size() % batches_between_looks == batches_between_looks - 1) collect();
  const std::optional<uint32_t> first = take_query();
  const std::optional<uint32_t> last = take_query();
  if (!first || !last) portable::count_untimed(Api::opengl, Reason::no_room);
  batch_ = first && last ? backlog_.make_item() : nullptr;
  if (!first || !last || batch_ == nullptr) {
    for (const std::optional<uint32_t> query : {first, last}) {
      if (query) pool_.give_back(*query);
    }
    return;
  }
  batch_->queries = {*first, *last};
  batch_->launched = call.start();
  last_ticket_ = batch_->correlation = call.correlation();
  batch_->awaited = std::exchange(awaited_, 0);
  backlog_.add(batch_);
  gl_.write_time(*first, gl_timestamp);
}

uint64_t Context::end_batch() {
  if (!may_call()) return last_ticket_;
  is_in_batch_ = false;
  if (const Batch* batch = std::exchange(batch_, nullptr)) gl_.write_time(batch->queries[1], gl_timestamp);
  return last_ticket_;
}

void Context::add_label(const portable::Label& label) {
  if (!labels_.add(label) || !may_call()) return;
  prepare();
  end_batch();
  Batch* item = has_timer_ ? backlog_.make_item() : nullptr;
  if (item == nullptr) return;
  item->is_work = false;
  item->kind = label.kind;
  item->name.append(label.name);
  backlog_.add(item);
  if (backlog_.size() % batches_between_looks == 0) collect();
}

bool Context::finish(Batch& batch, std::optional<Reason> final) {
  if (!batch.is_work) {
    portable::write(record::Mark{queue_, Api::opengl, 0, 0, 0, batch.kind, record::Mark::of_queue},
                    portable::view_of(batch.name));
    return true;
  }
  record::Work work = {.queue = queue_,
                       .form = record::Work::commands,
                       .launched = batch.launched,
                       .correlation = batch.correlation,
                       .ticket = batch.correlation};
  if (!final) {
    // Results come in order.
    uint64_t is_there = 0;
    if (&batch != batch_) gl_.get_result(batch.queries[1], gl_query_result_available, &is_there);
    if (is_there == 0) return false;
    // A context that is lost says that they are there, and gives none.
    work.start = work.end = UINT64_MAX;
    gl_.get_result(batch.queries[0], gl_query_result, &work.start);
    gl_.get_result(batch.queries[1], gl_query_result, &work.end);
    if (work.start == UINT64_MAX || work.end == UINT64_MAX) final = Reason::failed;
    for (const uint32_t query : batch.queries) pool_.give_back(query);
    read_clock();
  }
  if (final) portable::count_untimed(Api::opengl, *final);
  work.is_timed = final ? 0 : 1;
  std::ranges::copy(batch.counts, work.values.begin());
  portable::write_work(work, "", {&batch.awaited, batch.awaited != 0 ? size_t{1} : 0});
  return true;
}

void Context::collect() {
  if (backlog_.size() == 0 || !may_call()) return;
  // With one bound, results would go into the program's buffer.
  int32_t bound = 0;
  if (has_query_buffers_) gl_.get_integer(gl_query_buffer_binding, &bound);
  if (bound != 0) gl_.bind_buffer(gl_query_buffer, 0);
  backlog_.collect([this](Batch& batch) { return finish(batch, std::nullopt); });
  if (bound != 0) gl_.bind_buffer(gl_query_buffer, static_cast<uint32_t>(bound));
  next_look_ = wire::monotonic_ns() + look_interval_ns;
}

void Context::collect_if_due() {
  if (wire::monotonic_ns() >= next_look_) collect();
}

bool Context::owns(uint32_t query) const {
  return std::ranges::find(all_queries_, query) != all_queries_.end();
}

void Context::give_up_queries() {
  if (!may_call()) return;
  collect();
  is_in_batch_ = false;
  batch_ = nullptr;
  backlog_.collect([this](Batch& batch) { return finish(batch, Reason::unsupported); });
  gl_.delete_queries(static_cast<int32_t>(all_queries_.size()), all_queries_.begin());
  all_queries_.clear();
  pool_.clear();
}

void Context::abandon() {
  labels_.end_all();
  backlog_.collect([this](Batch& batch) { return finish(batch, Reason::destroyed); });
  portable::write(record::Gone{queue_, device_, surface_});
}

}  // namespace timeloom::opengl
