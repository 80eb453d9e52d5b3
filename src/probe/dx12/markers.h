// The text of Direct3D's markers and names.
#pragma once

#include "probe/portable/labels.h"

namespace timeloom::dx12 {

// From units of 1, 2 or 4 bytes, up to a NUL or `count` of them. It ends in a NUL that its size leaves out.
void append_as_utf8(portable::List<char>& out, const void* text, size_t unit_size, size_t count);

// What BeginEvent and SetMarker are given. The label's name lies in `storage`.
portable::Label read_marker(wire::portable::Mark::Kind kind, uint32_t format, const void* data, size_t size,
                            size_t wide_size, portable::List<char>& storage);

}  // namespace timeloom::dx12
