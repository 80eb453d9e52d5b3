// Says why something that was asked for is not in the recording.
#pragma once

#include "record/recording.h"

namespace timeloom::record {

// Before the program starts.
void report_missing_sources(Recording& recording);
// Of --save-on, once they have had some time to come.
void report_unseen_triggers(Recording& recording, bool says_at_once);
// Once all events have been handed on.
void report_silence(Recording& recording, trace::Nanos end);

}  // namespace timeloom::record
