// For a CPU that has no thunks yet. Functions of unknown signature are then left alone.
#include "probe/hooks/thunks.h"

namespace timeloom::probe {

void* thunk(uint32_t /*index*/) { return nullptr; }

bool is_thunk(const void* /*address*/) { return false; }

}  // namespace timeloom::probe
