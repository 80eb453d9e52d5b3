// The registry of other tools' formats. Each is converted to a .tloom, so readers know only that.
#pragma once

#include <span>
#include <string>

#include "import/builder.h"
#include "import/source.h"

namespace timeloom::import {

// How much of a file's start recognises() gets.
inline constexpr size_t recognised_size = size_t{128} << 10;

struct Importer {
  const char* name;
  // For messages.
  const char* format;
  Source::As reads;
  bool (*recognises)(std::string_view start);
  // Throws Error if nothing can be read. What it skips, it reports to the builder.
  void (*convert)(std::span<const Input> inputs, Builder& builder);
  // If one recording is several files: what their names have in common. Otherwise convert() gets one input.
  std::string (*family_of)(const std::string& name) = nullptr;
};

// Those that keep more of a run come first, for a folder that has one run in several formats.
std::span<const Importer> importers();

}  // namespace timeloom::import
