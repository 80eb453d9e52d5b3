#include "import/window.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::import {

void report_damage(const Source& source, const std::string& name, Builder& builder) {
  if (!source.is_damaged()) return;
  builder.report(
      {"compression_damaged",
       text("The compressed data of {} is cut or damaged. All before that is read. If this is a copy, "
            "copy it again.",
            name),
       trace::all_sources});
}

bool Window::extend() {
  // Small enough to stay in the processor's cache between reading and parsing.
  constexpr size_t step = size_t{256} << 10;
  if (has_ended_) return false;
  const size_t kept = end_ - start_;
  if (kept > max_record_size) {
    throw Error(
        text("{} has a string, a line or an event of over {} MiB at byte {}, which is over the limit. "
             "Check that the file is a trace, and is not damaged there.",
             name_, max_record_size >> 20, group_digits(std::to_string(offset()))));
  }
  // A parser starts a record again each time, so its length must double.
  const size_t wanted = std::min(kept + std::max(kept, step), max_record_size + 1);
  const char* const before = buffer_.data();
  if (on_reuse && start_ > 0) on_reuse(buffer_);
  const bool is_swapped = buffer_.data() != before;
  if (buffer_.size() < wanted) buffer_.resize(wanted);
  if (kept > 0) std::memmove(buffer_.data(), (is_swapped ? before : buffer_.data()) + start_, kept);
  passed_ += std::exchange(start_, 0);
  for (end_ = kept; end_ < wanted && !has_ended_;) {
    const size_t size = source_.read(&buffer_[end_], wanted - end_);
    end_ += size;
    has_ended_ = size == 0;
  }
  if (has_ended_) report_damage(source_, name_, builder_);
  return end_ > kept;
}

std::optional<std::string_view> Window::line() {
  const auto find_end = [this] {
    const std::string_view rest = bytes();
    return static_cast<size_t>(std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }) -
                               rest.begin());
  };
  size_t size = find_end();
  while (size + 2 > bytes().size() && extend()) size = find_end();
  const std::string_view rest = bytes();
  if (rest.empty()) return std::nullopt;
  advance(std::min(size + (rest.substr(size).starts_with("\r\n") ? 2 : 1), rest.size()));
  return rest.substr(0, size);
}

}  // namespace timeloom::import
