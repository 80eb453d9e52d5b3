#pragma once

namespace timeloom::probe {

// Switches the table that <timeloom/annotate.h> calls through.
void enable_annotations(bool enabled);

}  // namespace timeloom::probe
