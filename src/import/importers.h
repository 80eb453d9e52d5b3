// The registry of other tools' formats. Each is converted to a .tloom, so readers know only that.
#pragma once

#include <span>
#include <string>

#include "trace/writer.h"

namespace timeloom::import {

struct Input {
  std::string name;  // for messages
  std::string path;  // where the bytes are: a temporary file if the input was compressed
};

struct Importer {
  const char* format;
  // From the file's first kilobytes.
  bool (*recognises)(std::string_view start);
  // Throws Error if nothing can be read. What it skips, it reports as diagnostics in the trace.
  void (*convert)(const Input& input, const trace::Writer::Sink& sink);
};

std::span<const Importer> importers();

}  // namespace timeloom::import
