#pragma once

#include <string>
#include <string_view>

namespace timeloom::trace {

// Appends one zstd frame. With a `stretch`, each that many bytes get their own entropy tables.
void compress(std::string_view bytes, std::string& out, size_t stretch = 0, int level = 1);

// Replaces `out` with the frame's content. Throws Error if it is damaged or holds over `limit` bytes.
void decompress(std::string_view frame, size_t limit, std::string& out);

}  // namespace timeloom::trace
