// The `export` command: the registry of formats, and what all of them share.
#pragma once

#include "export/copy.h"
#include "export/job.h"

namespace timeloom::exports {

struct Exporter {
  const char* type;
  const char* suffix;
  const char* description;
  enum Makes : uint8_t { stream, file, folder } makes;
  void (*write)(Job&);
};

std::span<const Exporter> exporters();
// Throws Error, with a suggestion.
const Exporter& find_exporter(std::string_view type);

struct Target {
  const Exporter* exporter;
  // "-" is the standard output.
  std::string path;
};

// `given` gets the type's suffix unless it has one already.
Target target_of(const Exporter& exporter, const std::string& given);
// Throws Error if it cannot or may not be written.
void check_target(const Target& target, bool overwrite);

// The targets of the command's -t and -o, either of which may be empty. It checks each.
std::vector<Target> choose_targets(std::vector<std::string> types, const std::string& output,
                                   const std::vector<std::string>& inputs, const std::string& input_base,
                                   bool overwrite);

struct Options {
  std::vector<Target> targets;
  Part part;
  Stacks stacks = Stacks::automatic;
};

// Throws Error. A target is there whole, or is as it was.
void write_exports(trace::Run& run, const Options& options);

}  // namespace timeloom::exports
