// Ranges as the CPU ran them.
#include "report/summary.h"
#include "report/tables/range_labels.h"
#include "report/tables/tables.h"

namespace timeloom::report {
namespace {

Table summarise_ranges(Query& query, bool with_style) {
  std::vector<Column> columns = {{"Range"}};
  if (with_style) columns.insert(columns.begin(), {"Style"});
  const auto summary = summarise_by_name(query, RangeLabels(query.run()));
  if (summary->groups.keys().size() > 1000 && !query.folds_names()) {
    query.notice(
        "There are over 1,000 names of ranges. --fold-names groups those that differ only in their numbers.");
  }
  return time_table(query, summary, "Instances", columns, [&query, with_style](const Key& key) {
    const trace::TypeId type{key[1]};
    std::vector<std::string> names = {query.range_name(type, query.folded_text(trace::StringId{key[0]}))};
    if (with_style) names.emplace(names.begin(), style_of(query, type));
    return names;
  });
}

}  // namespace

Table range_summary(Query& query) { return summarise_ranges(query, true); }

Table range_summary_of_one_style(Query& query) { return summarise_ranges(query, false); }

Table push_pop_trace(Query& query) {
  struct Item {
    RangeInstance range;
    auto key() const { return std::pair(range.event.start, range.id); }
  };
  auto items = std::make_shared<Sorter<Item>>();
  RangeSweep(query, nullptr).run({}, [&](const RangeInstance& range) {
    if (range.is_push_pop) items->add({range});
  });
  return {{{"Start", Kind::time},
           {"End", Kind::time},
           {"Duration", Kind::time},
           {"DurChild", Kind::time},
           {"DurNonChild", Kind::time},
           {"Name"},
           {"PID", Kind::id},
           {"TID", Kind::id},
           {"Lvl", Kind::count},
           {"NumChild", Kind::count},
           {"RangeId", Kind::id},
           {"ParentId", Kind::id},
           {"RangeStack"},
           {"NameTree"}},
          [&query, items](const RowSink& sink) {
            RangeStacks stacks;
            items->for_each([&](const Item& item) {
              const RangeInstance& range = item.range;
              const trace::Event& event = range.event;
              const std::string name = query.range_name(range.type, query.text(event.name));
              const bool is_whole = event.flags == 0;
              sink({event.start, cell_if((event.flags & trace::unfinished) == 0, event.end),
                    cell_if(is_whole, event.duration()), range.child_time,
                    cell_if(is_whole, event.duration() - range.child_time), name,
                    query.run().pid(event.track), query.run().tid(event.track), range.level, range.children,
                    range.id, cell_if(range.parent != 0, range.parent),
                    stacks.add(range, {event.start, event.end}), std::string(2 * range.level, '-') + name});
            });
          }};
}

}  // namespace timeloom::report
