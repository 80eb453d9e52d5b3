#include "import/stacks/stack_rows.h"

#include "trace/standard_types.h"
#include "trace/summary_rows.h"

namespace timeloom::import::stacks {

StackRows::StackRows(Builder& builder, const std::string& unit)
    : builder_(builder),
      type_(builder.writer().declare(trace::summary_type(trace::sample_type(unit, "import")))) {}

void StackRows::add(std::span<const NamedFrame> frames, uint64_t count, uint64_t weight) {
  if (count == 0 || weight == 0) return;
  builder_.between_events();
  trace::Writer& writer = builder_.writer();
  trace::SummaryRow row = {builder_.tracks().host()};
  if (frames.size() > max_depth || frames.empty()) {
    row.path = writer.intern(trace::Frame{.function = writer.intern("[cut]"), .flags = trace::Frame::cut});
  }
  for (const NamedFrame& frame : frames.last(std::min(frames.size(), max_depth))) {
    row.path =
        writer.intern(trace::Frame{row.path, writer.intern(frame.function), writer.intern(frame.module),
                                   writer.intern(frame.file), frame.line, frame.address, frame.flags});
  }
  // Only their sum is known, so the samples are taken to weigh alike.
  row.tally.add(weight / count);
  row.tally.count = row.tally.cells[log_cells::cell_of(weight / count) - row.tally.first_cell] = count;
  row.tally.total = weight;
  row.tally.squares *= count;
  const auto mean = static_cast<double>(weight) / static_cast<double>(count);
  row.measures = {{static_cast<double>(count), static_cast<double>(weight), mean, mean}};
  write_row(writer, type_, row);
}

}  // namespace timeloom::import::stacks
