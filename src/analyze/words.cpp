#include "analyze/words.h"

#include "graph/path.h"

namespace timeloom::analyze {
namespace {

std::string two_digits(double value) { return report::fixed_point(value, value < 9.95 ? 1 : 0); }

std::string when(Interval time) {
  return text("{} at {}", readable_time(length_of(time)), readable_time(time.start));
}

}  // namespace

std::string percent(double share) {
  const std::string digits = two_digits(100 * share);
  return (digits.ends_with(".0") ? digits.substr(0, digits.size() - 2) : digits) + "%";
}

std::string readable_size(double bytes) {
  if (bytes < 1000) return count_of(static_cast<uint64_t>(bytes), "byte");
  const size_t unit = bytes < 1e6 ? 0 : bytes < 1e9 ? 1 : 2;
  return text("{} {}", two_digits(bytes / std::array{1e3, 1e6, 1e9}[unit]),
              std::array{"kB", "MB", "GB"}[unit]);
}

std::string readable_rate(double bytes_per_nanosecond) {
  return readable_size(bytes_per_nanosecond * 1e9) + "/s";
}

std::string count_of_copies(uint64_t count) {
  return count == 1 ? "1 copy" : group_digits(std::to_string(count)) + " copies";
}

std::string times(uint64_t count) { return count == 1 ? "once" : count_of(count, "time"); }

std::string taking(const Tally& tally, std::string_view noun) {
  return text("{} {} {}", count_of(tally.count(), noun), tally.count() == 1 ? "takes" : "take",
              readable_time(tally.total()));
}

std::string quoted(std::string_view whole) {
  constexpr size_t longest = 70;

  const std::string shown = printable(whole.size() > longest / 2 ? trace::short_name(whole) : whole);
  return display_width(shown) > longest ? text("\"{}...\"", cut_to_width(shown, longest))
                                        : text("\"{}\"", shown);
}

std::string list_names(const trace::Names& names, const Tally& tally) {
  constexpr size_t most = 3;
  const std::vector<Tally::Group> groups = tally.groups();
  std::vector<std::string> named;
  for (const Tally::Group& group : groups) {
    if (named.size() == most || (!named.empty() && group.total < tally.total() / 50)) break;
    named.push_back(text(
        "{} ({})",
        group.key == 0 ? "code outside any range" : quoted(names[StringId{static_cast<uint32_t>(group.key)}]),
        readable_time(group.total)));
  }
  return join(named, ", ") +
         (groups.size() > named.size() ? text(" and {} more", groups.size() - named.size()) : "");
}

std::string place_of(Study& study, uint32_t lane, Interval time) {
  std::string place = describe(study.graph, study.graph.lanes[lane]);
  const std::string ranges = study.places.ranges_at(lane, time.start + length_of(time) / 2);
  if (!ranges.empty()) place += ", in the range " + ranges;
  const std::string source = study.places.source_in(lane, time);
  if (!source.empty()) place += ", at " + source;
  return place;
}

std::string meanwhile(Study& study, Point point, Nanos since) {
  const Graph& graph = study.graph;
  const uint32_t own = graph.lane_of(op_of(point));
  graph::Piece longest = {{0, 0}};
  walk_back(graph, point, own, since, graph.lanes[own].is_queue(), [&](const graph::Piece& piece) {
    const bool is_of_another = piece.lane != own && !graph.lanes[piece.lane].is_queue();
    if (is_of_another && piece.length() > longest.length()) longest = piece;
    return true;
  });
  return longest.length() > 0 ? text(" Meanwhile: {}.", place_of(study, longest.lane, longest.time)) : "";
}

void show(Study& study, Finding& finding, const char* lead, uint32_t lane, Interval time) {
  finding.example = {time, study.graph.lanes[lane].track};
  finding.evidence.push_back(text("{}: {}, on {}.", lead, when(time), place_of(study, lane, time)));
}

void show(Study& study, Finding& finding, const char* lead, uint32_t op) {
  const Graph& graph = study.graph;
  const Op& shown = graph.ops[op];
  const uint32_t lane = graph.lane_of(op);
  if (!shown.is_work()) return show(study, finding, lead, lane, {shown.start, shown.end});
  finding.example = {{shown.start, shown.end}, graph.lanes[lane].track};
  std::string line = text("{}: {} for {}, on {}", lead, quoted(graph, shown.name), when(finding.example.time),
                          describe(graph, graph.lanes[lane]));
  if (shown.partner != none) {
    const Op& call = graph.ops[shown.partner];
    line += ", launched by " + place_of(study, graph.lane_of(shown.partner), {call.start, call.end});
  }
  finding.evidence.push_back(line + ".");
}

void show_gap(Study& study, Finding& finding, uint32_t op, Nanos length) {
  const Graph& graph = study.graph;
  const uint32_t queue = graph.lane_of(op);
  const Interval gap = {graph.ops[op].start - length, graph.ops[op].start};
  finding.example = {gap, graph.lanes[queue].track};
  const std::string line = text("The longest gap: {}, before {} on {}.", when(gap),
                                quoted(graph, graph.ops[op].name), describe(graph, graph.lanes[queue]));
  finding.evidence.push_back(line + meanwhile(study, start_of(op), gap.start));
}

}  // namespace timeloom::analyze
