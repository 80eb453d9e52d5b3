// The calls and messages of MPI.
#include "base/sorter.h"
#include "report/rank_numbers.h"
#include "report/selected_graph.h"
#include "report/summary.h"
#include "report/tables/tables.h"
#include "trace/parallel_types.h"

namespace timeloom::report {
namespace {

using trace::Batch;
using trace::Field;
using trace::StringId;
using trace::mpi::Event;

// Scripts know the kinds of call by the tables that an export of Nsight Systems has for them.
constexpr std::array sources = {"MPI_OTHER_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_P2P_EVENTS",
                                "MPI_RMA_EVENTS", "MPI_COLLECTIVES_EVENTS"};

uint32_t source_label_of(const trace::Type& type) {
  const Event event = trace::mpi::event_of(type.has(trace::role::summary) ? summarised_type(type) : type);
  if (event == Event::call || event == Event::file || event == Event::count) return 0;
  return event <= Event::polls ? 1 : event == Event::access ? 3 : event < Event::collective ? 2 : 4;
}

std::optional<int64_t> if_known(const Field& field, size_t row) {
  return field && field.integer(row) >= 0 ? std::optional(field.integer(row)) : std::nullopt;
}

}  // namespace

Table mpi_event_summary(Query& query) {
  std::vector<uint32_t> labels(query.run().types().size());
  std::ranges::transform(query.run().types(), labels.begin(), source_label_of);
  const auto summary =
      summarise_by_name(query, [&labels](trace::TypeId type) { return labels[number(type)]; });
  if (query.run().count([](const trace::Type& type) { return trace::mpi::event_of(type) == Event::polls; }) >
      0) {
    query.notice("Polls such as MPI_Test that find nothing, one after another, count as one instance.");
  }
  return time_table(
      query, summary, "Instances", {{"Source"}, {"Name"}},
      [&query](const Key& key) {
        return std::vector<std::string>{sources.at(key[1]), std::string(query.folded_text(StringId{key[0]}))};
      },
      true);
}

Table mpi_event_trace(Query& query) {
  struct Item {
    trace::Event event;
    std::optional<int64_t> tag, peer, root, bytes, sent, received;
    auto key() const { return std::tuple(event.start, event.track, -event.end); }
  };
  const auto is_listed = [&query](const trace::Type& type) {
    return query.reads()(type) ||
           (query.has_argument("messages") && type.source == "mpi" && type.has(trace::role::message));
  };
  auto items = std::make_shared<Sorter<Item>>();
  query.scan(is_listed, [&](Batch& batch, Query::Rows rows) {
    const Field tag = batch.field("tag"), peer = batch.field("peer"), root = batch.field("root");
    const Field bytes = batch.field("bytes"), sent = batch.field("sent_bytes"),
                received = batch.field("received_bytes");
    for (const uint32_t row : rows) {
      Item item = {batch.events()[row], if_known(tag, row), if_known(peer, row), if_known(root, row)};
      if (item.event.flags != trace::unfinished) {
        std::tie(item.bytes, item.sent, item.received) =
            std::tuple(if_known(bytes, row), if_known(sent, row), if_known(received, row));
      }
      items->add(item);
    }
  });
  return {{{"Start", Kind::time},
           {"End", Kind::time},
           {"Duration", Kind::time},
           {"Event"},
           {"Pid", Kind::id},
           {"Tid", Kind::id},
           {"Tag", Kind::id},
           {"Rank", Kind::id},
           {"PeerRank", Kind::id},
           {"RootRank", Kind::id},
           {"Size", Kind::count, "B"},
           {"CollSendSize", Kind::count, "B"},
           {"CollRecvSize", Kind::count, "B"}},
          [&query, items](const RowSink& sink) {
            const trace::Run& run = query.run();
            items->for_each([&](const Item& item) {
              const trace::Event& event = item.event;
              sink({event.start, cell_if(event.flags == 0, event.end),
                    cell_if(event.flags == 0, event.duration()), query.text(event.name), run.pid(event.track),
                    run.tid(event.track), item.tag, run.rank(event.track), item.peer, item.root, item.bytes,
                    item.sent, item.received});
            });
          }};
}

Table message_size_summary(Query& query) {
  static constexpr std::array sides = {"p2p", "coll_send", "coll_recv"};
  const auto summary = summarise(query, [&query](Summary& into) {
    query.scan_finished(query.reads(), [&](Batch& batch, Query::Rows rows) {
      const std::array sizes = {batch.field("bytes"), batch.field("sent_bytes"),
                                batch.field("received_bytes")};
      const Field peer = batch.field("peer");
      const std::span<const uint64_t> names = batch.names();
      for (uint32_t side = 0; side < sizes.size(); ++side) {
        for (const uint32_t row : sizes[side] ? rows : Query::Rows()) {
          if (side == 0 ? peer.integer(row) < 0 : sizes[side][row] == 0) continue;
          into.add({static_cast<uint32_t>(names[row]), side}, sizes[side].integer(row));
        }
      }
    });
  });
  Table table{{{"Total Message Volume", Kind::thousandths, "MB"}, {"Instances", Kind::count}}};
  add_statistics_columns(table.columns, query, "", Measure::megabytes);
  table.columns.insert(table.columns.end(), {{"Source"}, {"Name"}});
  table.rows = [&query, summary](const RowSink& sink) {
    for (const uint32_t group : summary->order()) {
      const Statistics statistics = summary->values.statistics(group);
      const Key& key = summary->groups.keys()[group];
      Row row = {megabytes(static_cast<double>(statistics.total)), statistics.count};
      add_statistics(row, query, statistics, Measure::megabytes);
      row.insert(row.end(), {sides.at(key[1]), query.text(StringId{key[0]})});
      sink(row);
    }
  };
  return table;
}

Table message_matrix(Query& query) {
  const RankNumbers ranks(query.run());
  const int64_t size = ranks.group_size(query);
  auto cells = std::make_shared<std::map<std::pair<int64_t, int64_t>, std::pair<uint64_t, uint64_t>>>();
  query.scan(query.reads(), [&](Batch& batch, Query::Rows rows) {
    const Field peer = batch.field("peer"), bytes = batch.field("bytes");
    for (const uint32_t row : rows) {
      const int64_t from = ranks.of(batch.events()[row].track), to = peer.integer(row);
      if (from < 0 || to < 0) continue;
      auto& [count, volume] = (*cells)[{from - from % size, to - to % size}];
      ++count;
      volume += bytes[row];
    }
  });
  return {{{"From", Kind::id}, {"To", Kind::id}, {"Messages", Kind::count}, {"Volume", Kind::count, "B"}},
          [cells](const RowSink& sink) {
            for (const auto& [ends, sums] : *cells) sink({ends.first, ends.second, sums.first, sums.second});
          }};
}

Table rank_wait_summary(Query& query) {
  struct Sums {
    graph::Cause cause{};
    std::optional<int64_t> culprit;
    StringId name{};
    trace::Nanos total = 0;
    trace::Nanos longest = 0;
    uint64_t count = 0;
  };
  std::map<std::tuple<graph::Cause, std::optional<int64_t>, StringId>, Sums> found;
  double all = 0;
  const graph::Graph graph =
      query.run().count(query.reads()) > 0 ? graph_of(query.run(), query.selection()) : graph::Graph();
  if (graph.flaws.lone_exchanges > 0) {
    query.notice("Waits for ranks that were not recorded, or are not in the part that is read, are missing.");
  }
  for (const graph::Delay& delay : graph.delays) {
    const std::optional<int64_t> culprit = graph.rank_of(delay.origin);
    const StringId name = graph.ops[delay.op].name;
    Sums& sums =
        found.try_emplace({delay.cause, culprit, name}, Sums{delay.cause, culprit, name}).first->second;
    sums.total = std::min(sums.total + graph.length_of(delay), trace::time_limit);
    sums.longest = std::max(sums.longest, graph.length_of(delay));
    ++sums.count;
    all += static_cast<double>(graph.length_of(delay));
  }
  std::vector<Sums> rows(found.size());
  std::ranges::transform(found, rows.begin(), [](const auto& entry) { return entry.second; });
  // The ids of names depend on the file, and must not decide a tie.
  std::ranges::stable_sort(
      rows, {}, [&query](const Sums& sums) { return std::pair(-sums.total, query.text(sums.name)); });
  rows.resize(query.limit_rows(rows.size()));
  return {{{"Time", Kind::tenths, "%"},
           {"Total Wait", Kind::time},
           {"Waits", Kind::count},
           {"Max", Kind::time},
           {"Cause"},
           {"Late Rank", Kind::id},
           {"Name"}},
          [&query, rows, all](const RowSink& sink) {
            for (const Sums& sums : rows) {
              const char* cause = sums.cause == graph::Cause::message    ? "late sender"
                                  : sums.cause == graph::Cause::receiver ? "late receiver"
                                                                         : "collective";
              sink({static_cast<double>(sums.total) * 100 / all, sums.total, sums.count, sums.longest, cause,
                    sums.culprit, query.text(sums.name)});
            }
          }};
}

}  // namespace timeloom::report
