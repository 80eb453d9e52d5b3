#include "symbols/line_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "symbols/symbol_table.h"

namespace timeloom::symbols {
namespace {

// Only a damaged file nests deeper.
constexpr size_t deepest = 256;

template <class Value>
class RangeMap {
 public:
  void add(Dwarf_Die& entry, const Value& value) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &start, &end)) > 0;) {
      // Linkers put what they have discarded at 0 or 1.
      if (start > 1 && start < end) by_start_.try_emplace(start, end, value);
    }
  }

  Value* find(uint64_t address) {
    const auto after = by_start_.upper_bound(address);
    if (after == by_start_.begin()) return nullptr;
    auto& [end, value] = std::prev(after)->second;
    return address < end ? &value : nullptr;
  }

 private:
  std::map<uint64_t, std::pair<uint64_t, Value>> by_start_;
};

template <class Visit>
void each_child(Dwarf_Die& parent, const Visit& visit) {
  Dwarf_Die child{};
  for (int rest = dwarf_child(&parent, &child); rest == 0 && visit(child);) {
    rest = dwarf_siblingof(&child, &child);
  }
}

// A lambda's or an OpenMP region's function lies inside the function that has its source.
void index_functions(Dwarf_Die& parent, RangeMap<Dwarf_Die>& functions, size_t depth) {
  each_child(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) functions.add(child, child);
    const bool may_hold_some = tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
                               tag == DW_TAG_structure_type || tag == DW_TAG_lexical_block ||
                               (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration) == 0);
    if (may_hold_some && depth < deepest) index_functions(child, functions, depth + 1);
    return true;
  });
}

std::string name_of(Dwarf_Die& function) {
  for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute{};
    if (const char* name = dwarf_formstring(dwarf_attr_integrate(&function, kind, &attribute))) {
      return function_name(name);
    }
  }
  return "";
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned kind) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&entry, kind, &attribute), &value) == 0 ? value : 0;
}

// The function, and each call inlined in it that holds the address.
std::vector<Dwarf_Die> scopes_at(Dwarf_Die function, uint64_t address) {
  std::vector<Dwarf_Die> scopes = {function};
  Dwarf_Die scope = function;
  for (size_t depth = 0; depth < deepest; ++depth) {
    std::optional<Dwarf_Die> inner;
    each_child(scope, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      const bool is_code = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
      if (is_code && dwarf_haspc(&child, address) == 1) inner = child;
      return !inner;
    });
    if (!inner) break;
    scope = *inner;
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) scopes.push_back(scope);
  }
  return scopes;
}

struct Unit {
  Dwarf_Die with_lines;
  // With split DWARF, this one is in a file of its own.
  Dwarf_Die with_functions;
  std::optional<RangeMap<Dwarf_Die>> functions;

  std::string whole_path(const char* file) {
    Dwarf_Attribute attribute{};
    const char* folder = dwarf_formstring(dwarf_attr(&with_lines, DW_AT_comp_dir, &attribute));
    if (file == nullptr) return "";
    return file[0] != '/' && folder != nullptr && folder[0] == '/' ? std::string(folder) + "/" + file : file;
  }
};

}  // namespace

struct LineTable::Index {
  std::deque<Unit> units;
  RangeMap<Unit*> by_address;
};

LineTable::LineTable(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr)), index_(std::make_unique<Index>()) {
  Dwarf_Die top{};
  uint8_t kind = 0;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf_, unit, &unit, nullptr, &kind, &top, nullptr) == 0;) {
    if (kind != DW_UT_compile && kind != DW_UT_skeleton) continue;
    index_->by_address.add(top, &index_->units.emplace_back(top, top));
  }
}

LineTable::~LineTable() { dwarf_end(dwarf_); }

std::vector<SourcePlace> LineTable::find(uint64_t address) {
  Unit** found = index_->by_address.find(address);
  if (found == nullptr) return {};
  Unit& unit = **found;
  if (!unit.functions) {
    Dwarf_Die split{};
    uint8_t kind = 0;
    dwarf_cu_info(unit.with_lines.cu, nullptr, &kind, nullptr, &split, nullptr, nullptr, nullptr);
    if (kind == DW_UT_skeleton && split.cu != nullptr) unit.with_functions = split;
    index_functions(unit.with_functions, unit.functions.emplace(), 0);
  }

  std::vector<SourcePlace> places(1);
  if (Dwarf_Line* row = dwarf_getsrc_die(&unit.with_lines, address)) {
    int line = 0;
    dwarf_lineno(row, &line);
    places[0] = {"", unit.whole_path(dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line)};
  }
  const Dwarf_Die* function = unit.functions->find(address);
  if (function == nullptr) return places;
  Dwarf_Files* files = nullptr;
  size_t file_count = 0;
  dwarf_getsrcfiles(&unit.with_lines, &files, &file_count);
  for (std::vector<Dwarf_Die> scopes = scopes_at(*function, address); !scopes.empty(); scopes.pop_back()) {
    Dwarf_Die& scope = scopes.back();
    places.back().function = name_of(scope);
    if (scopes.size() == 1) break;
    places.push_back(
        {"", unit.whole_path(dwarf_filesrc(files, number_of(scope, DW_AT_call_file), nullptr, nullptr)),
         static_cast<uint32_t>(number_of(scope, DW_AT_call_line))});
  }
  return places;
}

}  // namespace timeloom::symbols
