#include "analyze/printing.h"

#include "analyze/sentences.h"
#include "analyze/trust.h"
#include "base/console.h"
#include "base/format.h"
#include "base/text.h"
#include "report/prose.h"
#include "report/selected_graph.h"

namespace timeloom::analyze {
namespace {

using report::Format;
using report::Output;
using report::StatsOptions;
using report::Table;
using report::wrapped;
using Column = report::Kind;

constexpr size_t most_rows = 8;

Table findings_table(const Analysis& analysis) {
  return {{{"Rank", Column::id},
           {"Rule"},
           {"Phase"},
           {"Gain", Column::time},
           {"Gain", Column::tenths, "%"},
           {"Finding", Column::prose},
           {"Evidence", Column::prose},
           {"Fix", Column::prose},
           {"Start", Column::time},
           {"End", Column::time}},
          [&analysis](const report::RowSink& sink) {
            for (size_t rank = 0; const Finding& finding : analysis.findings) {
              sink({++rank, finding.rule, name_of(finding.phase), finding.gain, 100 * finding.share,
                    finding.sentence, join(finding.evidence, " "), finding.fix, finding.example.time.start,
                    finding.example.time.end});
            }
          }};
}

void print_findings(const Graph& graph, const Analysis& analysis, const Output& out) {
  Phase phase = Phase::steady;
  for (size_t rank = 0; const Finding& finding : analysis.findings) {
    if (std::exchange(phase, finding.phase) != finding.phase) {
      out(phase == Phase::steady ? "\nIn the steady state:\n"
                                 : text("\nIn {}, which is paid once:\n", name_of(phase)));
    }
    const std::string number = text("{}. ", ++rank), margin(number.size(), ' ');
    out("\n" + wrapped(finding.sentence, number, margin.size()));
    out(wrapped(text("{}, by the rule {}.", gain_of(graph, analysis, finding), finding.rule),
                margin + "Gain: ", margin.size() + 6));
    for (const std::string& line : finding.evidence) out(wrapped(line, margin + "    - ", margin.size() + 6));
    out(wrapped(finding.fix, margin + "Fix:  ", margin.size() + 6));
  }
  if (analysis.findings.size() > 1) {
    out("\nEach gain is that of its fix alone. They overlap, and do not add up.\n");
  }
}

void print_top_tables(const Graph& graph, const Analysis& analysis, const Format& format,
                      report::TimeUnit unit, const Output& out) {
  const auto top = [](auto rows, const auto& size_of) {
    std::ranges::stable_sort(rows, std::greater(), size_of);
    rows.resize(std::min(rows.size(), most_rows));
    return rows;
  };
  if (!analysis.path.rows.empty()) {
    print_title(format, "Top of the steady state's critical path (stats -r critical_path)", out);
    print_table(format,
                report::path_by_name(graph, top(analysis.path.rows, &graph::PathRow::on_path),
                                     length_of(analysis.phases.steady), false),
                unit, out);
  }
  if (!analysis.idle.empty()) {
    print_title(format, "Top causes of its idle GPU time (stats -r gpu_idle_sum)", out);
    print_table(format, report::idle_by_cause(graph, top(analysis.idle, &report::IdleRow::total)), unit, out);
  }
}

void print_overview(const Graph& graph, const Analysis& analysis, const Options& chosen, const Format& format,
                    report::TimeUnit unit, const Output& out) {
  std::vector<std::string> said = summary_of(graph, analysis);
  const bool has_all_rules = chosen.rules.empty();
  if (has_all_rules) said.push_back(verdict_of(graph, analysis, chosen.least_gain));
  if (report::is_plain(format)) {
    for (const std::string& sentence : said) out(wrapped(sentence));
    print_findings(graph, analysis, out);
  } else {
    // A page that is passed on must carry its limits.
    said.insert(said.end(), analysis.limits.begin(), analysis.limits.end());
    print_title(format, "Analysis", out);
    report::print_sentences(format, "The run", said, out);
    if (!analysis.findings.empty()) print_title(format, "Findings", out);
    if (!analysis.findings.empty()) print_table(format, findings_table(analysis), unit, out);
  }
  if (has_all_rules) print_top_tables(graph, analysis, format, unit, out);
}

void print_listing(const Graph& graph, const Request& request, const StatsOptions& options) {
  const nsys::Rule& rule = *request.nsys_rule;
  const Table table = rule.make(graph, request.numbers);
  size_t count = 0;
  table.rows([&count](const report::Row&) { ++count; });
  const std::optional<Format> format = report::format_for_reading(options);
  if (count == 0) console::notice(text("{} finds no {}.", rule.name, rule.finds));
  if (!format) return report::print_alone(options, rule.name, [&table] { return Table(table); });
  if (count == 0) return;
  report::print_for_reading(*format, [&](const Output& out) {
    print_title(*format, text("{}: {}. {}", rule.name, rule.finds, rule.fix), out);
    print_table(*format, table, options.unit, out);
  });
}

void print_rules(const Graph& graph, const Analysis& analysis, const Options& chosen,
                 const StatsOptions& options) {
  if (const std::optional<Format> format = report::format_for_reading(options)) {
    report::print_for_reading(*format, [&](const Output& out) {
      print_overview(graph, analysis, chosen, *format, options.unit, out);
    });
  } else {
    const char* name = chosen.rules.size() == 1 ? chosen.rules[0]->name : "findings";
    report::print_alone(options, name, [&analysis] { return findings_table(analysis); });
  }
  for (const Rule* rule : chosen.rules) {
    if (std::ranges::find(analysis.findings, rule->name, &Finding::rule) != analysis.findings.end()) continue;
    console::notice(chosen.least_gain == 0 ? text("{} finds no gain.", rule->name)
                                           : text("{} finds no gain of {}% or more. --min-gain lowers that.",
                                                  rule->name, 100 * chosen.least_gain));
  }
  for (const std::string& limit : analysis.limits) console::warning(limit);
}

}  // namespace

void print_analysis(trace::Run& run, const std::vector<Request>& requests, double least_gain,
                    const StatsOptions& options) {
  const report::Selection selection = report::select(run, options.time, options.range);
  Options chosen = {least_gain, options.settings.fold_names};
  for (const Request& request : requests) {
    if (request.rule != nullptr) chosen.rules.push_back(request.rule);
  }
  Graph graph;
  if (requests.empty() || !chosen.rules.empty()) {
    const Analysis analysis = analyze(run, selection, chosen, graph);
    console::end_progress();
    print_rules(graph, analysis, chosen, options);
  } else {
    graph = report::graph_of(run, selection);
    console::end_progress();
  }
  for (const Request& request : requests) {
    if (request.nsys_rule != nullptr) print_listing(graph, request, options);
  }
}

void print_prediction(trace::Run& run, const Changes& changes, const StatsOptions& options) {
  const Graph graph = report::graph_of(run, report::select(run, options.time, options.range));
  check_has_events(graph);
  const Prediction prediction = predict(graph, replay(graph), changes);
  const std::vector<std::string> limits = limits_of_replay(graph, prediction.replayed);
  console::end_progress();
  const auto make_table = [&prediction] {
    return Table{
        {{"Measured", Column::time},
         {"Replayed", Column::time},
         {"Predicted", Column::time},
         {"Gain", Column::tenths, "%"}},
        [&prediction](const report::RowSink& sink) {
          sink({prediction.measured, prediction.replayed, prediction.predicted, 100 * prediction.gain()});
        }};
  };
  std::vector<std::string> said = prediction.notes;
  if (const std::optional<Format> format = report::format_for_reading(options)) {
    said.push_back(outcome_of(prediction));
    Machine machine(graph);
    if (auto lack = describe_lack_of_cores(machine, graph.time)) said.push_back(std::move(*lack));
    report::print_for_reading(*format, [&](const Output& out) {
      if (report::is_plain(*format)) {
        for (const std::string& sentence : said) out(wrapped(sentence));
      } else {
        said.insert(said.end(), limits.begin(), limits.end());
        report::print_sentences(*format, "What if", said, out);
      }
      print_title(*format, "Prediction", out);
      print_table(*format, make_table(), options.unit, out);
    });
  } else {
    report::print_alone(options, "whatif", make_table);
    for (const std::string& note : said) console::notice(note);
  }
  for (const std::string& limit : limits) console::warning(limit);
}

}  // namespace timeloom::analyze
