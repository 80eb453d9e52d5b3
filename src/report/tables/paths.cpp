// All that a summary has: a row for each path of each source.
#include "base/text.h"
#include "report/stack_totals.h"
#include "report/summary.h"
#include "report/tables/tables.h"

namespace timeloom::report {

Table path_summary(Query& query) {
  trace::Names& names = query.run().names();
  const std::string_view source = query.argument("source");
  const auto is_wanted = [source](const trace::Type& type) {
    // Samples have call_tree, and values have metric_sum.
    const bool is_timed = type.shape == trace::Shape::span || type.shape == trace::Shape::instant;
    const bool repeats_others = type.has(trace::role::usage) || type.has(trace::role::counters) ||
                                type.source == "thread" || type.source == "sched" || type.source == "stack";
    return source.empty() ? is_timed && !repeats_others : type.source == source;
  };
  const auto summary = summarise(query, [&](Summary& into) {
    query.scan_summaries(
        is_wanted, [&](const trace::Type& type, trace::TypeId, const trace::SummaryRow& row) {
          const std::string domain =
              type.has(trace::role::range) ? std::string(type.attributes.get("domain")) + ":" : "";
          into.merge({number(names.intern(type.source)), number(row.path), number(names.intern(domain))},
                     row.tally);
        });
  });
  return time_table(
      query, summary, "Instances", {{"Source"}, {"Path", Kind::prose}}, [&query, &names](const Key& key) {
        std::vector<std::string> parts;
        for (trace::StackId id{key[1]}; id != trace::StackId::none; id = names[id].caller) {
          parts.emplace_back(names[names[id].function]);
        }
        return std::vector{
            std::string(query.text(trace::StringId{key[0]})),
            std::string(query.text(trace::StringId{key[2]})) + join({parts.rbegin(), parts.rend()}, " > ")};
      });
}

}  // namespace timeloom::report
