#include "graph/places.h"

#include <map>

#include "base/file.h"
#include "base/format.h"
#include "base/large_vector.h"
#include "base/text.h"

namespace timeloom::graph {
namespace {

using trace::Frame;
using trace::StackId;

bool is_installed(std::string_view path) {
  return path.starts_with("/usr/") || path.find("/usr/include/") != path.npos || path.starts_with("/lib") ||
         path.starts_with('<') || path.starts_with("/opt/rocm") || path.find("libamdhip64") != path.npos ||
         path.find("libhsa-runtime") != path.npos || path.find("-packages/") != path.npos ||
         path.find("/lib/python") != path.npos || path.ends_with("/sitecustomize.py");
}

// The innermost frame of the program itself that has a line, or else that is not the system's.
const Frame* own_frame(const trace::Names& names, StackId stack) {
  const Frame* named = nullptr;
  for (; stack != StackId::none; stack = names[stack].caller) {
    const Frame& frame = names[stack];
    const std::string_view module = names[frame.module];
    if ((frame.flags & (Frame::in_kernel | Frame::cut | Frame::unnamed)) != 0 ||
        module.find("libtimeloom") != module.npos) {
      continue;
    }
    if ((frame.flags & Frame::python) == 0 && is_installed(module)) continue;
    if (frame.line != 0 && !is_installed(names[frame.file])) return &frame;
    // The CUDA runtime is usually linked into the program.
    const std::string_view function = names[frame.function];
    const bool is_runtime =
        function.starts_with("__cudart") || function.starts_with("cuda") || function.starts_with("libcudart");
    if (named == nullptr && frame.line == 0 && !function.empty() && !is_runtime) named = &frame;
  }
  return named;
}

}  // namespace

Places::Places(const Graph& graph)
    : graph_(graph), next_range_(graph.lanes.size(), none), next_sample_(graph.lanes.size(), none) {}

uint32_t Places::range_at(uint32_t lane, Nanos time) {
  const Slice ranges = graph_.lanes[lane].ranges;
  uint32_t& next = next_range_[lane];
  next = search_from(next, ranges.first, ranges.last,
                     [&](uint32_t at) { return graph_.ranges[at].start <= time; });
  uint32_t open = next > ranges.first ? next - 1 : none;
  while (open != none && graph_.ranges[open].end <= time) open = graph_.ranges[open].parent;
  return open;
}

std::span<const Sample> Places::samples_in(uint32_t lane, Interval time) {
  constexpr Nanos near = 1'000'000;
  const Slice all = graph_.lanes[lane].samples;
  const auto first_from = [&](Nanos moment) {
    return next_sample_[lane] = search_from(next_sample_[lane], all.first, all.last,
                                            [&](uint32_t at) { return graph_.samples[at].time < moment; });
  };
  uint32_t first = first_from(time.start), last = first_from(time.end);
  if (first == last) {
    const Nanos before = first > all.first ? time.start - graph_.samples[first - 1].time : near;
    const Nanos after = last < all.last ? graph_.samples[last].time - time.end : near;
    if (std::min(before, after) < near) before < after ? --first : ++last;
  }
  return std::span(graph_.samples).subspan(first, last - first);
}

StringId Places::function_of(StackId stack) {
  const auto [known, is_new] = functions_.try_emplace(stack);
  if (!is_new) return known->second;
  const trace::Names& names = graph_.run->names();
  for (; stack != StackId::none; stack = names[stack].caller) {
    const Frame& frame = names[stack];
    if ((frame.flags & Frame::python) != 0) return known->second = frame.function;
    if (known->second == StringId::empty && (frame.flags & Frame::in_kernel) == 0) {
      known->second = frame.function;
    }
  }
  return known->second;
}

std::string Places::ranges_at(uint32_t lane, Nanos time) {
  constexpr size_t at_each_end = 2, longest = 60;
  std::vector<std::string> names;
  for (uint32_t range = range_at(lane, time); range != none; range = graph_.ranges[range].parent) {
    const std::string name = printable(graph_.text(graph_.ranges[range].name));
    names.push_back(display_width(name) > longest ? text("{}...", cut_to_width(name, longest)) : name);
  }
  std::ranges::reverse(names);
  if (names.size() > 2 * at_each_end + 1) {
    names.erase(names.begin() + at_each_end + 1, names.end() - at_each_end);
    names[at_each_end] = "...";
  }
  return join(names, " > ");
}

std::string Places::source_in(uint32_t lane, Interval time) {
  const trace::Names& names = graph_.run->names();
  const Slice all = graph_.lanes[lane].call_stacks;
  std::span<const Sample> stacks = std::ranges::equal_range(
      std::span(graph_.call_stacks).subspan(all.first, all.size()), time.start, {}, &Sample::time);
  if (stacks.empty()) stacks = samples_in(lane, time);
  std::map<std::tuple<StringId, StringId, uint32_t>, size_t> counts;
  for (size_t at = 0; at < stacks.size(); at += 1 + stacks.size() / 1000) {
    if (const Frame* frame = own_frame(names, stacks[at].stack)) {
      ++counts[{frame->function, frame->file, frame->line}];
    }
  }
  if (counts.empty()) return "";
  const auto [function, file, line] =
      std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
  std::string_view name = names[function].substr(0, names[function].find('(', 1));
  if (name == "operator") name = "a lambda";
  return line != 0 ? text("{} ({}:{})", name, base_name(names[file]), line) : std::string(name);
}

}  // namespace timeloom::graph
