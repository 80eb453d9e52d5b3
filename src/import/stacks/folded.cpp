// Folded stacks: a line has frames with semicolons between them, a blank, and a count.
#include "base/decimal.h"
#include "base/format.h"
#include "base/text.h"
#include "import/formats.h"
#include "import/stacks/stack_rows.h"
#include "import/window.h"

namespace timeloom::import::stacks {
namespace {

struct Line {
  std::string_view stack;
  uint64_t count = 0;
};

std::optional<Line> parse_line(std::string_view line) {
  const size_t blank = line.find_last_of(" \t");
  const int64_t count = parse_decimal(line.substr(blank + 1)).value_or(-1);
  // With no stack, it counts samples that had none.
  if (count < 0 || (blank == std::string_view::npos && !is_whole_number(line))) return std::nullopt;
  return Line{blank == std::string_view::npos ? "" : trim(line.substr(0, blank)),
              static_cast<uint64_t>(count)};
}

bool says_nothing(std::string_view line) { return line.empty() || line.starts_with("# "); }

}  // namespace

bool is_folded(std::string_view start) {
  size_t good = 0;
  size_t bad = 0;
  bool has_callers = false;
  if (start.find('\0') != std::string_view::npos) return false;
  while (!start.empty()) {
    const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
    start.remove_prefix(std::min(line.size() + 1, start.size()));
    if (says_nothing(trim(line))) continue;
    const std::optional<Line> parsed = parse_line(trim(line));
    ++(parsed && !parsed->stack.empty() ? good : bad);
    has_callers |= parsed && parsed->stack.find(';') != std::string_view::npos;
  }
  return good > 0 && (has_callers ? bad <= 2 + good / 10 : bad == 0);
}

void convert_folded(std::span<const Input> inputs, Builder& builder) {
  builder.run().set("imported_from", "folded stacks");
  Window window(inputs[0], Source::As::text, builder);
  StackRows rows(builder, "samples");
  std::vector<NamedFrame> frames;
  uint64_t line_number = 0;
  uint64_t first_bad = 0;
  while (const std::optional<std::string_view> read = window.line()) {
    ++line_number;
    if (says_nothing(trim(*read))) continue;
    const std::optional<Line> line = parse_line(trim(*read));
    if (!line) {
      first_bad = first_bad != 0 ? first_bad : line_number;
      builder.report(
          {"rows_malformed",
           text("Lines of {} that do not end in a count, and are left out: {{count}}. The first is line {}.",
                builder.name(), first_bad),
           "cpu"});
      continue;
    }
    frames.clear();
    for (std::string_view rest = line->stack; !rest.empty();) {
      std::string_view name = rest.substr(0, rest.find(';'));
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
      // The mark that perf's scripts give to the kernel's frames.
      const bool is_in_kernel = name.ends_with("_[k]");
      name.remove_suffix(is_in_kernel ? 4 : 0);
      if (frames.size() == 2 * max_depth) frames.erase(frames.begin(), frames.begin() + max_depth - 1);
      if (!name.empty()) {
        frames.push_back({.function = name, .flags = is_in_kernel ? trace::Frame::in_kernel : 0});
      }
    }
    rows.add(frames, line->count, line->count);
  }
}

}  // namespace timeloom::import::stacks
