#pragma once

#include "symbols/elf_file.h"

namespace timeloom::symbols {

// The separate debug file of a binary, or null. It is looked for by build id and by .gnu_debuglink: in
// `folders`, in /usr/lib/debug and beside the binary. One of another build is never taken.
std::unique_ptr<ElfFile> find_debug_file(const ElfFile& binary, const std::vector<std::string>& folders);

}  // namespace timeloom::symbols
