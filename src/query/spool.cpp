#include "query/spool.h"

#include <set>

#include "base/bytes.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::query {

Spool::Spool(std::vector<std::string> names) : names_(std::move(names)), kinds_(names_.size()) {
  std::set<std::string> taken;
  for (std::string& name : names_) {
    const std::string given = name;
    for (int count = 2; !taken.insert(lower_case(name)).second; ++count) name = text("{}:{}", given, count);
  }
}

void Spool::add(const report::Row& row) {
  if (last_page_.size() >= size_t{1} << 20) {
    if (!file_) file_ = scratch_file();
    write_scratch(file_, last_page_);
    page_ends_.push_back((page_ends_.empty() ? 0 : page_ends_.back()) + last_page_.size());
    last_page_.clear();
  }
  for (size_t i = 0; i < row.size(); ++i) {
    // A cell's alternatives are in the order of the kinds, after the empty one.
    const report::Cell::Value& value = row[i].value();
    kinds_[i] = std::max(kinds_[i], static_cast<ValueKind>(value.index()));
    last_page_ += static_cast<char>(value.index());
    if (const auto* integer = std::get_if<int64_t>(&value)) put_varint(last_page_, zigzag(*integer));
    if (const auto* real = std::get_if<double>(&value)) last_page_ += bytes_of(*real);
    if (const auto* raw = std::get_if<std::string_view>(&value)) put_string(last_page_, *raw);
  }
}

void Spool::read_page(size_t page, const report::RowSink& sink) const {
  std::string stored;
  if (page < page_ends_.size()) {
    const uint64_t start = page == 0 ? 0 : page_ends_[page - 1];
    stored.resize(page_ends_[page] - start);
    read_scratch(file_, start, stored.data(), stored.size());
  }
  report::Row row(names_.size());
  for (ByteReader in(page < page_ends_.size() ? stored : last_page_); !in.done(); sink(row)) {
    for (report::Cell& cell : row) {
      const auto kind = in.fixed<ValueKind>();
      cell = {};
      if (kind == ValueKind::integer) cell = unzigzag(in.varint());
      if (kind == ValueKind::real) cell = in.fixed<double>();
      if (kind == ValueKind::text) cell = in.string();
    }
  }
}

report::Table table_of(const std::shared_ptr<const Spool>& spool) {
  report::Table table;
  for (size_t i = 0; i < spool->names().size(); ++i) {
    const std::string& name = spool->names()[i];
    const bool is_id = name == "pid" || name == "tid" || name == "id" || name == "track" ||
                       name == "correlation" || name == "stack";
    table.columns.push_back({name, spool->kind(i) == ValueKind::text
                                       ? (name == "Meaning" ? report::Kind::prose : report::Kind::text)
                                   : is_id ? report::Kind::id
                                           : report::Kind::number});
  }
  table.rows = [spool](const report::RowSink& sink) {
    for (size_t page = 0; page < spool->page_count(); ++page) spool->read_page(page, sink);
  };
  return table;
}

}  // namespace timeloom::query
