#pragma once

#include <string>

#include "base/file.h"

namespace timeloom::import {

bool is_gzip(std::string_view start);

// Appends the content to `out`. Returns false if the input is cut or damaged, after all that came before.
bool gunzip(const Fd& compressed, const Fd& out);

}  // namespace timeloom::import
