// Where samples and long calls were: by function, and as a tree of callers or callees.
#include <algorithm>
#include <deque>

#include "base/format.h"
#include "base/text.h"
#include "report/stack_totals.h"
#include "report/tables/tables.h"

namespace timeloom::report {
namespace {

using trace::Frame;

// What frames must share to be one row.
Frame identity_of(const Frame& frame, bool by_line) {
  return {.function = frame.function,
          .module = frame.module,
          .file = by_line ? frame.file : trace::StringId::empty,
          .line = by_line ? frame.line : 0,
          .address = frame.function == trace::StringId::empty ? frame.address : 0};
}

class Tree {
 public:
  struct Node {
    Frame frame;
    Amount total;
    Amount self;
    std::map<Frame, size_t> children;
    // By file and line.
    std::map<std::pair<trace::StringId, uint32_t>, uint64_t> lines;
  };

  void add(std::span<const Frame> frames, const Amount& amount, bool is_bottom_up, bool by_line) {
    size_t at = 0;
    for (size_t depth = 0; depth < frames.size(); ++depth) {
      const size_t place = is_bottom_up ? depth : frames.size() - 1 - depth;
      const Frame& frame = frames[place];
      at = nodes_[at].children.try_emplace(identity_of(frame, by_line), nodes_.size()).first->second;
      if (at == nodes_.size()) nodes_.push_back({frame});
      nodes_[at].total.add(amount);
      if (place == 0) nodes_[at].self.add(amount);
      if (frame.line != 0) nodes_[at].lines[{frame.file, frame.line}] += amount.weight;
    }
  }

  // Parents first, and heavier children before lighter ones. Returns how many branches are lighter than
  // `least`.
  size_t walk(double least, const std::function<void(const Node&, size_t)>& visit) const {
    size_t left_out = 0;
    for (std::vector<std::pair<size_t, size_t>> todo = {{0, 0}}; !todo.empty();) {
      const auto [at, depth] = todo.back();
      todo.pop_back();
      if (at != 0) visit(nodes_[at], depth - 1);
      const auto first = static_cast<ptrdiff_t>(todo.size());
      for (const auto& [frame, child] : nodes_[at].children) {
        static_cast<double>(nodes_[child].total.weight) >= least ? void(todo.emplace_back(child, depth + 1))
                                                                 : void(++left_out);
      }
      std::ranges::stable_sort(todo.begin() + first, todo.end(), {},
                               [this](const auto& entry) { return nodes_[entry.first].total.weight; });
    }
    return left_out;
  }

 private:
  std::deque<Node> nodes_ = std::deque<Node>(1);
};

}  // namespace

Table sample_summary(Query& query) {
  struct Line {
    Frame frame;
    Amount self;
    Amount total;
    size_t last_stack = 0;
  };
  const bool by_line = query.has_argument("lines");
  const auto totals = std::make_shared<StackTotals>(query, is_sample);
  std::map<Frame, Line> by_function;
  size_t stack = 0;
  totals->each([&](std::span<const Frame> frames, const Amount& amount) {
    ++stack;
    for (const Frame& frame : frames) {
      if ((frame.flags & Frame::cut) != 0) continue;
      Line& line = by_function[identity_of(frame, by_line)];
      line.frame = frame;
      if (&frame == frames.data()) line.self.add(amount);
      // A function that calls itself counts once.
      if (std::exchange(line.last_stack, stack) != stack) line.total.add(amount);
    }
  });
  std::vector<Line> lines;
  lines.reserve(by_function.size());
  for (const auto& [key, line] : by_function) lines.push_back(line);
  std::ranges::stable_sort(lines, std::greater(),
                           [](const Line& line) { return std::pair(line.self.weight, line.total.weight); });
  lines.resize(query.limit_rows(lines.size()));
  Table table{{{"Self", Kind::tenths, "%"},
               {"Self", Kind::count},
               {"Total", Kind::tenths, "%"},
               {"Total", Kind::count},
               {"Module"},
               {"Name"}}};
  if (by_line) table.columns.push_back({"Source", Kind::prose});
  table.rows = [&query, totals, by_line, lines = std::move(lines)](const RowSink& sink) {
    for (const Line& line : lines) {
      const std::string name = function_of(query.run().names(), line.frame);
      const std::string source = source_of(query, line.frame);
      Row row = {totals->share_of(line.self),  line.self.count,
                 totals->share_of(line.total), line.total.count,
                 module_of(query, line.frame), name};
      if (by_line) row.emplace_back(source);
      sink(row);
    }
  };
  return table;
}

Table call_tree(Query& query) {
  const bool is_of_calls = query.has_argument("calls");
  const auto totals = std::make_shared<StackTotals>(query, is_of_calls ? is_call_with_stack : is_sample);
  const auto tree = std::make_shared<Tree>();
  const bool is_bottom_up = query.has_argument("bottom-up");
  const bool by_line = is_of_calls || query.has_argument("lines");
  totals->each([&](std::span<const Frame> frames, const Amount& amount) {
    tree->add(frames, amount, is_bottom_up, by_line);
  });
  const double least_share = parse_real(query.argument("min")).value_or(0.1);
  const double least = least_share / 100 * static_cast<double>(totals->all().weight);
  if (const size_t left_out = tree->walk(least, [](const Tree::Node&, size_t) {})) {
    query.notice(text("Branches of under {:g}% that are left out: {}. call_tree:min=0 shows all.",
                      least_share, group_digits(std::to_string(left_out))));
  }
  return {
      {{"Total", Kind::tenths, "%"},
       {"Total", Kind::count},
       {"Self", Kind::tenths, "%"},
       {"Self", Kind::count},
       {"Time", Kind::time},
       {"Depth", Kind::count},
       {"Module"},
       {"Name"},
       {"Source", Kind::prose}},
      [&query, totals, tree, least](const RowSink& sink) {
        tree->walk(least, [&](const Tree::Node& node, size_t depth) {
          constexpr size_t widest_indent = 48;
          Frame frame = node.frame;
          const auto heaviest =
              std::ranges::max_element(node.lines, {}, [](const auto& entry) { return entry.second; });
          if (heaviest != node.lines.end()) std::tie(frame.file, frame.line) = heaviest->first;
          sink({totals->share_of(node.total), node.total.count, totals->share_of(node.self), node.self.count,
                cell_if(totals->is_of_time(), node.total.weight), depth, module_of(query, frame),
                std::string(std::min(depth, widest_indent), ' ') + function_of(query.run().names(), frame),
                source_of(query, frame)});
        });
      }};
}

}  // namespace timeloom::report
