// The table that programs reach through include/timeloom/annotate.h.
#pragma once

namespace timeloom::probe {

// Puts it into the process's shared memory.
void share_annotation_table();

}  // namespace timeloom::probe
