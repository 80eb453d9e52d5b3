// What ROCm's tools record, whether it comes from CSV, JSON or a database.
#pragma once

#include "base/keyed_sorter.h"
#include "import/amd/domains.h"
#include "import/builder.h"
#include "import/gpu_names.h"

namespace timeloom::import::amd {

// Where and when a piece of work ran. The hardware queue is shown as the context.
struct Work {
  std::optional<int64_t> pid;
  int64_t agent = 0;
  int64_t queue = 0;
  std::optional<int64_t> stream;
  trace::Interval time{0, 0};
  uint64_t correlation = 0;
};

struct Dispatch {
  Work work;
  Dimensions grid{};  // in blocks
  Dimensions block{};
  uint64_t registers = 0;
  uint64_t shared = 0;
  uint64_t scratch = 0;
};

class Records {
 public:
  explicit Records(Builder& builder) : builder_(builder), writer_(builder.writer()), kernels_(writer_) {}

  // A call, or by its domain a range or a mark.
  void add_region(std::string_view domain, std::string_view name, ThreadKey thread, trace::Interval time,
                  uint64_t correlation);
  void add_kernel(const Dispatch& dispatch, std::string_view name);
  // `name` says the direction.
  void add_copy(const Work& work, std::string_view name, uint64_t bytes);
  void add_fill(const Work& work, uint64_t bytes);
  void add_allocation(const Work& work, bool is_release, uint64_t address, uint64_t bytes);
  // Values with one id and name are added up: they are those of the chip's parts.
  void add_counter(const Dispatch& dispatch, int64_t id, std::string_view kernel, std::string_view name,
                   double value);

  // Counters also give their kernels, if those have not come by themselves.
  void finish();

  // The device of a copy is the end that is a GPU.
  static int64_t agent_of_copy(std::string_view name, int64_t source, int64_t destination);

 private:
  trace::Event event_of(const Work& work, trace::StringId name);
  template <class Make>
  trace::TypeId type(std::string key, const Make& make);

  Builder& builder_;
  trace::Writer& writer_;
  KernelNames kernels_;
  std::map<std::string, trace::TypeId> types_;
  bool has_kernels_ = false;
  KeyedSorter counters_;
  StringTable counter_names_;
  StringTable counted_kernels_;
  std::optional<KeyedSorter::Key> last_counted_;
};

}  // namespace timeloom::import::amd
