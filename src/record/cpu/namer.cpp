#include "record/cpu/namer.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/format.h"

namespace timeloom::record {
namespace {

using trace::Frame;

// Of frames and spans, which take about 64 bytes each.
constexpr size_t most_held = size_t{1} << 21;
constexpr auto brief_run = std::chrono::milliseconds(50);

size_t size_of(const Observations& observations) {
  size_t size = observations.spans.size();
  for (const Sample& sample : observations.samples) size += 1 + sample.stack.size();
  for (const std::vector<StackFrame>& stack : observations.answers) size += stack.size();
  return size;
}

void read_jit_map(Module& module) {
  // File times are coarse.
  constexpr int64_t slack = 1'000'000'000;
  for (const std::string& path : module.jit_maps) {
    const Fd file = open_regular_file(path);
    struct stat status{};
    if (fstat(file.get(), &status) != 0 || (status.st_mtim.tv_sec + 1) * slack < module.jit_since) continue;
    std::string piece(size_t{64} << 10, '\0');
    while (const size_t size = read_at(file, module.jit_bytes_read, piece.data(), piece.size())) {
      module.jit_names.append(std::string_view(piece).substr(0, size));
      module.jit_bytes_read += size;
    }
    return;
  }
}

}  // namespace

trace::Diagnostic samples_lost() {
  return {"samples_lost",
          "Samples and stacks that were lost: {count}. The recorder was stopped or behind. Leave it a core, "
          "lower --sampling-frequency, or raise `ulimit -l` or --ring-size.",
          "cpu"};
}

trace::Diagnostic stacks_failed(const std::exception& failure) {
  return {"stacks_failed",
          text("Samples, stacks and thread states are missing from here on: {}. The rest is recorded. Raise "
               "`ulimit -u` or `ulimit -v`.",
               failure.what()),
          "cpu"};
}

Namer::Namer(const CpuOptions& options, Locations& locations)
    : options_(options), locations_(locations), thread_([this] { run(); }) {}

void Namer::hand_in(Observations observations) {
  const std::scoped_lock lock(mutex_);
  if (size_held_ > most_held) {
    const size_t count = std::exchange(observations.samples, {}).size() + observations.answers.size();
    if (count > 0) observations.report(samples_lost(), observations.until, count);
    for (std::vector<StackFrame>& stack : observations.answers) stack = std::vector<StackFrame>();
    if (const size_t spans = std::exchange(observations.spans, {}).size()) {
      observations.report({"states_dropped",
                           "States of threads that were dropped: {count}. The recorder was behind. "
                           "Leave it a core, or use --resolve-symbols=false.",
                           "sched"},
                          observations.until, spans);
    }
  }
  size_held_ += size_of(observations);
  waiting_.push_back(std::move(observations));
  changed_.notify_one();
}

std::deque<Observations> Namer::take() {
  const std::scoped_lock lock(mutex_);
  size_held_ -= std::exchange(size_named_, 0);
  return std::exchange(named_, {});
}

void Namer::finish() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    must_stop_ = true;
    changed_.notify_one();
  }
  thread_.join();
}

void Namer::run() {
  prctl(PR_SET_NAME, "namer");
  std::unique_lock lock(mutex_);
  is_brief_ = changed_.wait_for(lock, brief_run, [this] { return must_stop_; });
  for (;;) {
    changed_.wait(lock, [this] { return must_stop_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    Observations observations = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    const size_t size = size_of(observations);
    name_all(observations);
    lock.lock();
    size_named_ += size;
    named_.push_back(std::move(observations));
  }
}

void Namer::name_all(Observations& observations) {
  const auto name_or_drop = [&](std::vector<StackFrame>& stack) {
    try {
      name(stack, observations);
    } catch (const std::bad_alloc&) {
      stack.clear();
      observations.report(samples_lost(), observations.until);
    }
  };
  for (Sample& sample : observations.samples) name_or_drop(sample.stack);
  for (std::vector<StackFrame>& stack : observations.answers) name_or_drop(stack);
}

void Namer::name(std::vector<StackFrame>& stack, Observations& out) {
  std::vector<StackFrame> named;
  named.reserve(stack.size() + 8);
  for (const StackFrame& frame : stack) {
    const auto add = [&](const Location* location) {
      // With no names, the kernel is one frame.
      const bool is_repeat = !frame.module && !named.empty() && named.back().location == location &&
                             location->flags == (Frame::in_kernel | Frame::unnamed);
      if (!is_repeat) named.push_back({.location = location, .is_inferred = frame.is_inferred});
    };
    if (frame.location != nullptr) {
      add(frame.location);
    } else if (!frame.module) {
      add(locate_in_kernel(frame.address));
    } else if (!frame.module->jit_maps.empty()) {
      add(locate_in_jit(*frame.module, frame.address, out.until));
    } else {
      for (const Location* location : locate(*frame.module, frame.address, out)) add(location);
    }
  }
  stack = std::move(named);
}

const Location* Namer::unnamed(const Module& module, uint64_t start, uint64_t address) {
  return locations_.intern(
      {text("{}+0x{:x}", base_name(module.path), start), module.path, "", 0, Frame::unnamed, address});
}

const std::vector<const Location*>& Namer::locate(Module& module, uint64_t address, Observations& out) {
  std::vector<const Location*>& found = module.locations[address];
  if (!found.empty()) return found;
  if (!module.binary || !options_.resolves_symbols) return found = {unnamed(module, address, address)};
  if (!module.names) module.names.emplace(module.binary, options_.debug_folders);
  const bool was_too_large = module.names->has_too_much_debug_information();
  const std::vector<symbols::SourcePlace> places = module.names->find(address, !is_brief_);
  if (module.names->has_too_much_debug_information() && !was_too_large) {
    out.report({"lines_not_read",
                text("{} has names and no lines, as its debug information is over 1 GiB.", module.path),
                "cpu", false},
               out.until);
  }
  for (const symbols::SourcePlace& place : places) {
    const uint32_t flags = &place != &places.back() ? Frame::inlined : 0;
    found.push_back(place.function.empty()
                        ? unnamed(module, module.names->function_start(address), address)
                        : locations_.intern({place.function, module.path, place.file, place.line, flags}));
  }
  return found;
}

// Its addresses are a secret of the machine, and stay out of the file.
const Location* Namer::locate_in_kernel(uint64_t address) {
  const Location*& found = in_kernel_[address];
  if (found != nullptr) return found;
  if (!kernel_) {
    const bool wants_names = !is_brief_ && options_.resolves_symbols;
    kernel_.emplace().add_kernel(wants_names ? read_file("/proc/kallsyms", size_t{256} << 20).value_or("")
                                             : "");
  }
  const char* name = kernel_->find(address);
  return found = locations_.intern({name != nullptr ? symbols::function_name(name) : "[kernel]", "[kernel]",
                                    "", 0, Frame::in_kernel | (name != nullptr ? 0 : Frame::unnamed)});
}

const Location* Namer::locate_in_jit(Module& module, uint64_t address, trace::Nanos now) {
  if (std::exchange(module.jit_read_at, now) != now) read_jit_map(module);
  const std::string* name = module.jit_names.find(address);
  return locations_.intern({name != nullptr ? std::string_view(*name) : module.path, module.path, "", 0,
                            name != nullptr ? 0 : Frame::unnamed});
}

}  // namespace timeloom::record
