#include "cli/export_command.h"

#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "export/exporters.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Writes a trace in another tool's format. FILE is anything that `timeloom stats` reads, and several files are
merged into one run.

Usage: timeloom export [flags] FILE...

Flags:
)";

constexpr std::string_view examples = R"(
Examples:
  timeloom export -t sqlite run.tloom                       (writes run.sqlite)
  timeloom export -t perfetto --filter-nvtx step/10 -o step10 run.tloom
  timeloom export -t flamegraph --process python3 run.tloom
  timeloom export -t tloom -o all rank0.json.gz rank1.json.gz
)";

std::vector<Flag> part_flags(exports::Part& part) {
  const auto set_time = [&part](const std::string& value) { part.time = report::parse_time_filter(value); };
  return {
      value_flag("filter-time", 0, "START/END",
                 "Only events that overlap this time, as in 1.5s/2s. They are kept whole.", set_time),
      value_flag("times", 0, "", "", set_time),
      value_flag("filter-nvtx", 0, "RANGE[@DOMAIN][/N]",
                 "Only events during instance N of this range, counted from 0, and the GPU work launched in "
                 "that time.",
                 [&part](const std::string& value) { part.range = report::parse_range_filter(value); }),
      value_flag("process", 0, "PID|NAME,...", "Only these processes, with their GPU work.",
                 each_item("process", [&part](const std::string& item) { part.processes.insert(item); })),
      value_flag("ranks", 0, "N,...", "Only these ranks.",
                 [&part](const std::string& value) {
                   for (const std::string_view item : split(value, ',')) {
                     const int64_t rank = parse_integer(trim(item)).value_or(-1);
                     if (rank < 0) {
                       throw wrong_call(text("--ranks cannot be \"{}\". Give numbers, as in 0,3.", value));
                     }
                     part.ranks.insert(rank);
                   }
                 }),
      value_flag("source", 0, "NAME,...", "Only these sources, such as nvtx, osrt, cuda or cpu.",
                 each_item("source", [&part](const std::string& item) { part.sources.insert(item); })),
  };
}

std::string describe_types() {
  std::string out = "\nTypes:\n";
  for (const exports::Exporter& exporter : exports::exporters()) {
    out += text("  {:<11} {:<17} {}\n", exporter.type, exporter.suffix, exporter.description);
  }
  return out;
}

}  // namespace

void check_export_type(const std::string& type) { exports::find_exporter(type); }

int run_export(const Words& words) {
  exports::Options options;
  Words types;
  std::string output;
  bool overwrite = false;
  bool is_quiet = false;
  std::vector<Flag> flags = {
      value_flag("type", 't', "TYPE,...",
                 "Which formats. The default is sqlite, or what the suffix of -o says.",
                 [&types](const std::string& value) { types = comma_list(value); }),
      value_flag("output", 'o', "NAME",
                 "The file, or - for the standard output. It gets its type's suffix if it has none, and is "
                 "compressed if it ends in .gz. The default is the input's name.",
                 [&output](const std::string& value) { output = value; }),
      boolean_flag("force-overwrite", 'f', "Replace the output if it exists.", overwrite),
      value_flag("stacks", 0, "samples|spans",
                 "What the formats of stacks show: stack samples (the default if there are any), or nested "
                 "ranges, calls and GPU work by their time.",
                 [&options](const std::string& value) {
                   options.stacks =
                       static_cast<exports::Stacks>(choose("stacks", value, {"auto", "samples", "spans"}));
                 })};
  std::ranges::move(part_flags(options.part), std::back_inserter(flags));
  flags.push_back(boolean_flag("quiet", 'q', "No notices or progress. Warnings still show.", is_quiet));
  for (const char* name :
       {"lazy", "separate-strings", "ts-normalize", "ts-shift", "tables", "include-blobs", "include-json"}) {
    flags.push_back({name,
                     0,
                     Flag::Takes::listed,
                     "",
                     "",
                     [name](const std::string&) {
                       console::warning(text("--{} has no meaning in Timeloom, and is ignored.", name));
                     },
                     {"true", "false"}});
  }
  const Words files = parse_or_help(words, flags, false, help_start, describe_types().append(examples));
  if (files.empty()) {
    throw wrong_call("no file was given. Name a recording: `timeloom export -t perfetto run.tloom`.");
  }
  console::set_quiet(is_quiet);
  options.targets = exports::choose_targets(types, output, files, import::base_of(files[0]), overwrite);
  import::OpenedRun opened = open_files(files);
  write_exports(opened.run, options);
  return 0;
}

}  // namespace timeloom::cli
