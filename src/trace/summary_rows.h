// The rows of summary mode, as a file has them. Each stands for the events of one type on one path.
#pragma once

#include "trace/batch.h"
#include "trace/tally.h"
#include "trace/writer.h"

namespace timeloom::trace {

struct SummaryRow {
  // The host's, but for metrics and thread states.
  TrackId track{};
  StringId name{};
  // Nested ranges or a stack, with a frame for `name` innermost. A sample has no name.
  StackId path{};
  // Of durations, or for samples of weights.
  Tally tally;
  // One for each column that measures something.
  std::vector<Moments> measures;
};

// Whether a summary keeps the moments of this column.
bool is_measure(const Column& column);

Type summary_type(const Type& of_events);
// For a type with the role `summary`: that of its events, with only the columns that measure something.
Type summarised_type(const Type& of_rows);

// `type` is from summarised_type(). It is empty if there is no such column.
Moments measure_of(const Type& type, const SummaryRow& row, std::string_view column);

void write_row(Writer& writer, TypeId type, const SummaryRow& row);
// Throws Error if it is malformed.
SummaryRow read_row(Batch& batch, size_t row, const Names& names);

}  // namespace timeloom::trace
