// Puts the events of each type into a table, and leaves a record of where, so that nothing is lost.
//
// A type goes to the table that Nsight Systems has for it, or else to one of its own named TIMELOOM_. What a
// table of the first kind has no column for gets one, named timeloom_. Unfinished calls and GPU work go to a
// table of their own, where they cannot spoil a script's sums.
#pragma once

#include "export/sqlite/facts.h"
#include "export/sqlite/nsys_tables.h"

namespace timeloom::exports::sqlite {

class Placements {
 public:
  Placements(Connection& connection, trace::Run& run, const std::vector<Place>& places);
  ~Placements();

  void add(trace::Batch& batch);

  bool has(const std::string& table) const { return tables_.contains(table); }
  // The tables that hold types with this role.
  std::set<std::string> tables_with(const char* role) const;
  // The strings that were stored as bytes.
  const std::set<trace::StringId>& not_text() const { return not_text_; }

 private:
  enum class Fill : uint8_t;
  struct Cell;
  struct Placement;

  Placement& placement(trace::TypeId id, uint8_t flags);
  Cell cell_of(std::string_view declared, const trace::Type& type, uint8_t flags);
  void complete(Placement& placement, const trace::Type& type, const std::string& prefix) const;
  void create(const std::string& table, const std::vector<Cell>& cells);
  Value value_of(const Cell& cell, const trace::Event& event, const std::vector<trace::Field>& fields,
                 size_t row);
  Value code_of(trace::StringId name, const char* (*name_of)(uint64_t));
  void name_domain(const trace::Type& type, trace::TrackId track);

  Connection& connection_;
  trace::Run& run_;
  const std::vector<Place>& places_;
  Insert types_;
  std::map<std::pair<trace::TypeId, uint8_t>, std::unique_ptr<Placement>> placements_;
  // The names of their columns, in lower case.
  std::map<std::string, std::set<std::string>> tables_;
  std::map<std::pair<std::string_view, std::string_view>, int64_t> domains_;
  std::set<std::pair<int64_t, int64_t>> named_domains_;
  std::set<trace::StringId> not_text_;
  int64_t serial_ = 0;
};

}  // namespace timeloom::exports::sqlite
