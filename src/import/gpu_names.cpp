#include "import/gpu_names.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "trace/kernel_name.h"
#include "trace/standard_types.h"

namespace timeloom::import {
namespace {

// "fill" for "std::enable_if<true>::type (anonymous namespace)::fill<float>(float*)".
std::string_view base_of_demangled(std::string_view name) {
  constexpr std::string_view anonymous = "(anonymous namespace)";
  std::string_view last = name;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at <= name.size(); ++at) {
    const char c = at < name.size() ? name[at] : '(';
    if (depth == 0 && name.substr(at).starts_with(anonymous)) {
      start = (at += anonymous.size() - 1) + 1;
    } else if (c == '<' || c == '>' || c == ' ' || c == ':' || c == '(') {
      if (depth == 0 && at > start) last = name.substr(start, at - start);
      if (depth == 0 && c == '(') break;
      depth = std::max(depth + (c == '<' ? 1 : 0) - (c == '>' ? 1 : 0), 0);
      start = at + 1;
    }
  }
  return last;
}

}  // namespace

KernelNames::Forms KernelNames::of(std::string_view name) {
  if (std::exchange(segment_, writer_.segment()) != segment_) known_.clear();
  const trace::StringId id = writer_.intern(name);
  const auto [found, is_new] = known_.try_emplace(id);
  if (!is_new) return found->second;
  Forms forms = {id, {}, {}, trace::is_collective_kernel(name)};
  if (name.starts_with("_Z")) {
    // AMD's symbol is that of the kernel's descriptor.
    const trace::KernelName all =
        trace::demangle_kernel(name.substr(0, name.size() - (name.ends_with(".kd") ? 3 : 0)));
    forms = {writer_.intern(all.full), writer_.intern(all.base), writer_.intern(all.mangled),
             forms.is_collective};
  } else {
    forms.base =
        writer_.intern(name.find_first_of("(<") != std::string_view::npos ? base_of_demangled(name) : name);
  }
  return found->second = forms;
}

const char* copy_direction(std::string_view name) {
  const auto letters_of = [](std::string_view text) {
    std::string letters = lower_case(text);
    std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
    return letters;
  };
  // From the last, since "Unified Host-to-Device" holds "Host-to-Device".
  static const auto spellings = [&] {
    std::vector<std::pair<std::string, const char*>> all;
    for (uint64_t kind = 13; kind > 0; --kind) {
      const std::string_view label = trace::copy_kind(kind);
      all.emplace_back(letters_of(label), trace::copy_kind(kind));
      if (label.starts_with("Unified")) continue;
      all.emplace_back(lower_case(std::string{'y', label[0], 't', 'o', label[label.rfind('-') + 1]}),
                       trace::copy_kind(kind));
    }
    return all;
  }();
  const std::string letters = letters_of(name.substr(0, name.find('(')));
  for (const auto& [spelling, label] : spellings) {
    if (letters.ends_with(spelling)) return label;
  }
  return trace::copy_kind(0);
}

std::pair<std::string_view, std::string_view> memory_kinds(std::string_view name) {
  const size_t open = name.find('(');
  if (open == std::string_view::npos || !name.ends_with(')')) return {};
  const std::string_view inside = name.substr(open + 1, name.size() - open - 2);
  const size_t arrow = inside.find("->");
  if (arrow == std::string_view::npos) return {inside, {}};
  return {trim(inside.substr(0, arrow)), trim(inside.substr(arrow + 2))};
}

}  // namespace timeloom::import
