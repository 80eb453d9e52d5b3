#include "report/where.h"

#include <algorithm>
#include <set>

#include "base/format.h"
#include "base/number_set.h"
#include "base/text.h"
#include "report/prose.h"
#include "report/stack_totals.h"
#include "report/tables/tables.h"
#include "report/whereabouts.h"

namespace timeloom::report {
namespace {

using trace::Run;
using trace::TrackId;
using Thread = Whereabouts::Thread;
using Group = std::vector<const Thread*>;

// A file and its line, or else the module.
std::string place_of(const trace::Names& names, const trace::Frame& frame) {
  const std::string_view file = names[frame.file];
  return frame.line != 0 && !file.empty() ? text("{}:{}", base_name(file), frame.line)
                                          : std::string(base_name(names[frame.module]));
}

std::string queue_name(const Run& run, TrackId id) {
  const trace::Track& queue = run.track(id);
  const std::string_view stream = queue.attributes.get("stream");
  return text("GPU {}, {}", run.track(queue.parent).attributes.get("index"),
              !queue.name.empty() ? queue.name : text("stream {}", stream));
}

std::string owner_of(const Run& run, TrackId id) {
  const std::optional<int64_t> rank = run.rank(id);
  return text("{}{} (pid {})", rank ? text("rank {}, ", *rank) : "", run.track(run.process_of(id)).name,
              run.pid(id));
}

std::string cut(std::string_view raw, size_t width) {
  const std::string shown = printable(raw);
  return display_width(shown) <= width ? shown : text("{}...", cut_to_width(shown, width - 3));
}

std::string ranks_of(const Run& run, const std::vector<TrackId>& tracks) {
  std::set<int64_t> ranks;
  for (const TrackId id : tracks) {
    if (const std::optional<int64_t> rank = run.rank(id)) ranks.insert(*rank);
  }
  NumberSet set;
  for (const int64_t rank : ranks) set.append(rank, rank);
  return ranks.empty() ? "" : text("rank{} {}", set.is_one() ? "" : "s", set.text(20));
}

std::vector<Group> group(Run& run, const Whereabouts& all) {
  std::vector<const Thread*> threads;
  threads.reserve(all.threads.size());
  for (const Thread& thread : all.threads) threads.push_back(&thread);
  std::ranges::stable_sort(threads, {}, [&run](const Thread* thread) {
    // Each rank has idle helpers, which come after all main threads.
    const TrackId id = thread->track;
    return std::tuple(run.rank(id) && run.tid(id) != run.pid(id), run.rank(id), run.pid(id), run.tid(id));
  });
  std::vector<Group> groups;
  std::map<std::string, size_t> places;
  for (const Thread* thread : threads) {
    const trace::Track& process = run.track(run.process_of(thread->track));
    std::string key = process.name + '\0' + outcome_of(process.attributes);
    for (const Whereabouts::Open& open : thread->open) key += '\0' + open.name;
    for (const trace::StackId id : thread->frames) {
      key += text("\n{} {}", number(run.names()[id].function), run.names()[id].line);
    }
    const auto [place, is_new] = places.try_emplace(key, groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(thread);
  }
  return groups;
}

std::string title_of(const Run& run, const Group& group) {
  const TrackId first = group[0]->track;
  const trace::Track& process = run.track(run.process_of(first));
  const std::string outcome = outcome_of(process.attributes);
  const std::string ended = process.attributes.integer("end") ? text(", when it ended ({})", outcome) : "";
  if (group.size() == 1) {
    return text("{}, thread {} \"{}\"{}", owner_of(run, first), run.tid(first).value_or(0),
                run.track(first).name, ended);
  }
  std::vector<TrackId> tracks;
  std::vector<std::string> tids;
  std::set<TrackId> processes;
  for (const Thread* thread : group) {
    tracks.push_back(thread->track);
    tids.push_back(std::to_string(run.tid(thread->track).value_or(0)));
    processes.insert(run.process_of(thread->track));
  }
  const std::string ranks = ranks_of(run, tracks);
  const std::string owners = processes.size() == 1
                                 ? owner_of(run, first)
                                 : text("{}{} in {}", ranks.empty() ? "" : ranks + ", ", process.name,
                                        count_of(processes.size(), "process"));
  return text("{}, {} threads ({}){}", owners, group.size(), first_few(tids), ended);
}

std::string describe_open(const Run& run, const Group& group, size_t level) {
  constexpr size_t most_listed = 8;
  const auto [least, most] =
      std::ranges::minmax(group, {}, [level](const Thread* thread) { return thread->open[level].age; });
  const std::string from = readable_time(least->open[level].age);
  const std::string to = readable_time(most->open[level].age);
  const Whereabouts::Open& open = group[0]->open[level];
  const bool is_request = open.kind == Whereabouts::Open::request;
  const bool are_alike = std::ranges::all_of(
      group, [&](const Thread* thread) { return thread->open[level].fields == open.fields; });
  std::string lines =
      text("  {} {}{} {} {}{}\n", is_request ? "after" : "in", cut(open.name, 80),
           are_alike && !open.fields.empty() ? " " + open.fields : "", is_request ? "begun" : "for",
           from == to ? from : text("{} to {}", from, to), is_request ? " earlier" : "");
  for (size_t i = 0; !are_alike && i < std::min(group.size(), most_listed); ++i) {
    const TrackId id = group[i]->track;
    lines += text("       {}thread {}: {}\n", run.rank(id) ? text("rank {}, ", run.rank(id).value_or(0)) : "",
                  run.tid(id).value_or(0), group[i]->open[level].fields);
  }
  if (!are_alike && group.size() > most_listed) lines += "       ...\n";
  return lines;
}

std::string describe_group(Run& run, const Group& group, size_t depth) {
  std::string lines = printable(title_of(run, group)) + "\n";
  const Thread& first = *group[0];
  for (size_t level = 0; level < first.open.size(); ++level) lines += describe_open(run, group, level);
  if (first.frames.empty()) return lines + "  no stack was taken\n";
  lines += text("  last seen {}, {} earlier, at\n", first.seen_as, readable_time(first.stack_age));
  const trace::Names& names = run.names();
  for (size_t i = 0; i < std::min(first.frames.size(), depth); ++i) {
    const trace::Frame& frame = names[first.frames[i]];
    lines += text("    {:<56} {}\n", cut(function_of(names, frame), 76), cut(place_of(names, frame), 60));
  }
  if (first.frames.size() > depth) {
    lines += text("    and {} more. --depth shows them.\n", first.frames.size() - depth);
  }
  return lines;
}

void print_prose(Run& run, const Whereabouts& all, size_t depth, const Output& out) {
  constexpr size_t most_queues = 64;
  for (const Group& each : group(run, all)) out(describe_group(run, each, depth) + "\n");
  if (!all.work.empty()) out("The last GPU work that has finished:\n");
  for (const Whereabouts::Work& work : std::span(all.work).first(std::min(all.work.size(), most_queues))) {
    out(text("  {}, {}: {}, which took {} and ended {} before the end\n",
             printable(owner_of(run, work.queue)), printable(queue_name(run, work.queue)), cut(work.name, 80),
             readable_time(work.duration), readable_time(work.age)));
  }
  if (all.work.size() > most_queues) {
    out(text("  and {} more. -f csv has all.\n", all.work.size() - most_queues));
  }
  std::map<std::string, std::vector<TrackId>> by_outcome;
  for (const TrackId id : all.exited) by_outcome[outcome_of(run.track(id).attributes)].push_back(id);
  for (const auto& [outcome, tracks] : by_outcome) {
    const std::string ranks = ranks_of(run, tracks);
    out(text("Has ended ({}): {}.\n", outcome, printable(ranks.empty() ? owner_of(run, tracks[0]) : ranks)));
  }
  if (all.threads.empty() && all.exited.empty()) out("No thread is left at the end of the recording.\n");
}

Table as_table(Run& run, const Whereabouts& all) {
  return {{{"Rank", Kind::id},
           {"PID", Kind::id},
           {"TID", Kind::id},
           {"Track"},
           {"Kind"},
           {"Age", Kind::time},
           {"Name"},
           {"Details"}},
          [&run, &all](const RowSink& sink) {
            const auto add = [&](TrackId id, std::string_view track, std::string_view kind, Cell age,
                                 std::string_view name, std::string_view details) {
              sink({run.rank(id), run.pid(id), run.tid(id), track, kind, age, name, details});
            };
            for (const Thread& thread : all.threads) {
              const std::string& name = run.track(thread.track).name;
              add(thread.track, name, "thread", {}, run.track(run.process_of(thread.track)).name,
                  thread.seen_as);
              for (const Whereabouts::Open& open : thread.open) {
                add(thread.track, name, std::array{"range", "request", "call"}[open.kind], open.age,
                    open.name, open.fields);
              }
              for (const trace::StackId id : thread.frames) {
                add(thread.track, name, "frame", thread.stack_age, function_of(run.names(), run.names()[id]),
                    place_of(run.names(), run.names()[id]));
              }
            }
            for (const Whereabouts::Work& work : all.work) {
              add(work.queue, queue_name(run, work.queue), "GPU work", work.age, work.name,
                  text("took {}", readable_time(work.duration)));
            }
            for (const TrackId id : all.exited) {
              add(id, "", "ended", {}, run.track(id).name, outcome_of(run.track(id).attributes));
            }
          }};
}

}  // namespace

void print_where(Run& run, const StatsOptions& options, size_t depth) {
  const Whereabouts all = find_whereabouts(run);
  const std::optional<Format> format = format_for_reading(options);
  if (format && format->layout == Format::column) {
    return print_for_reading(*format, [&](const Output& out) { print_prose(run, all, depth, out); });
  }
  print_alone(options, "where", [&] { return as_table(run, all); });
}

}  // namespace timeloom::report
