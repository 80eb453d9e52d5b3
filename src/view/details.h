// One event: where it is drawn, and all that is known of it.
#pragma once

#include "view/json_out.h"
#include "view/links.h"

namespace timeloom::view {

// Enough to draw an arrow to it, or to bring it into view. It needs a turn, and writes null for an event that
// has no row.
void write_place(Store& store, EventId id, JsonOut& out);

// These take their own turns.

// The longest event of a lane in the window, or failing that none.
std::optional<EventId> pick(Store& store, uint32_t row, uint32_t level, trace::Interval window,
                            const Check& check);

// Members of an object: its type, its fields and its stack's id. Returns that stack.
trace::StackId write_facts(Store& store, Links& links, EventId id, JsonOut& out, const Check& check);
// An array with the kind and the place of each other end.
void write_links(Store& store, Links& links, EventId id, JsonOut& out, const Check& check);

// A member for the frame, under its id: [caller, function, module, file, line, flags].
void write_frame(const trace::Names& names, trace::StackId id, JsonOut& out);

}  // namespace timeloom::view
