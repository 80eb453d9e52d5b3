#include "report/formats.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::report {
namespace {

constexpr std::array layout_names = {"column", "table", "csv", "tsv", "json", "hdoc", "htable", "markdown"};
constexpr std::array extensions = {"txt", "txt", "csv", "tsv", "json", "html", "html", "md"};
constexpr size_t longest_name = 100;
constexpr size_t npos = std::string_view::npos;

using Texts = std::vector<std::string>;

bool is_text(const Column& column) { return column.kind == Kind::text || column.kind == Kind::prose; }

std::string replaced(std::string_view source, std::string_view special,
                     const std::function<std::string(char)>& replace) {
  if (source.find_first_of(special) == npos) return std::string(source);
  std::string out;
  for (const char c : source) out += special.find(c) == npos ? std::string(1, c) : replace(c);
  return out;
}

std::string html_text(std::string_view raw) {
  return replaced(printable(raw), "&<>\"'", [](char c) -> std::string {
    return c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : "&#39;";
  });
}

std::string markdown_text(std::string_view raw) {
  return replaced(printable(raw), "\\`*_[]<>|&~$!", [](char c) -> std::string {
    return c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string{'\\', c};
  });
}

std::string separated_text(std::string_view raw, const Format& format) {
  std::string out;
  const size_t first = raw.find_first_not_of(" \n");
  if (format.guards_formulas && first != npos && std::string_view("=+-@\t\r").find(raw[first]) != npos) {
    out = "'";
  }
  // A quoted CSV field can hold a line break or a tab as it is.
  for (size_t at = 0; at <= raw.size();) {
    const size_t stop =
        format.layout == Format::csv ? std::min(raw.find_first_of("\n\t", at), raw.size()) : raw.size();
    out.append(printable(raw.substr(at, stop - at))).append(raw.substr(stop, 1));
    at = stop + 1;
  }
  // Some spreadsheets also split at semicolons, which would start a new cell.
  const bool needs_quotes =
      format.layout == Format::csv ? out.find_first_of(",;\"\n\t") != npos : out.starts_with('"');
  return needs_quotes ? '"' + replaced(out, "\"", [](char) { return "\"\""; }) + '"' : out;
}

std::string shown_text(std::string_view raw, const Column& column, const Format& format) {
  switch (format.layout) {
    case Format::csv:
    case Format::tsv:
      return separated_text(raw, format);
    case Format::json:
      return json_string(raw);
    case Format::hdoc:
    case Format::htable:
      return html_text(raw);
    case Format::markdown:
      return markdown_text(raw);
    default:
      break;
  }
  if (!format.cuts_names || column.kind == Kind::prose) return printable(raw);
  const std::string start = printable(raw.substr(0, 8 * longest_name));
  return display_width(start) <= longest_name ? start
                                              : std::string(cut_to_width(start, longest_name - 1)) + "…";
}

class Printer {
 public:
  Printer(const Format& format, const Table& table, TimeUnit unit, const Output& out)
      : format_(format), table_(table), unit_(unit), out_(out) {
    for (const Column& column : table.columns) headers_.push_back(header_of(column, unit));
  }

  void separated(std::string_view separator) const {
    if (format_.has_header) out_(join(headers_, separator) + "\n");
    each_row([&](const Texts& cells) { out_(join(cells, separator) + "\n"); });
  }

  void json() const {
    Texts keys;
    for (const std::string& header : headers_) keys.push_back(json_string(header) + ":");
    bool is_first = true;
    out_("[");
    each_row([&](Texts cells) {
      for (size_t i = 0; i < cells.size(); ++i) cells[i] = keys[i] + (cells[i].empty() ? "null" : cells[i]);
      out_(text("{}\n{{{}}}", std::exchange(is_first, false) ? "" : ",", join(cells, ",")));
    });
    out_(is_first ? "]\n" : "\n]\n");
  }

  void html() const {
    const auto line = [this](const Texts& cells, std::string_view tag) {
      std::string row = "<tr>";
      for (size_t i = 0; i < cells.size(); ++i) {
        row += text("<{0}{1}>{2}</{0}>", tag, is_text(table_.columns[i]) ? "" : " align=\"right\"", cells[i]);
      }
      out_(row + "</tr>\n");
    };
    out_("<table>\n");
    if (format_.has_header) line(headers_, "th");
    each_row([&](const Texts& cells) { line(cells, "td"); });
    out_("</table>\n");
  }

  void markdown() const {
    const auto line = [this](const Texts& cells) { out_("| " + join(cells, " | ") + " |\n"); };
    Texts rule;
    for (const Column& column : table_.columns) rule.emplace_back(is_text(column) ? "---" : "---:");
    line(headers_);
    line(rule);
    each_row(line);
  }

  void aligned(bool has_frame) const {
    std::vector<size_t> widths(headers_.size());
    const auto measure = [&widths](const Texts& cells) {
      for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], display_width(cells[i]));
    };
    if (format_.has_header) measure(headers_);
    each_row(measure);
    const auto line = [&](Texts cells) {
      for (size_t i = 0; i < cells.size(); ++i) {
        cells[i].insert(is_text(table_.columns[i]) ? cells[i].size() : 0, widths[i] - display_width(cells[i]),
                        ' ');
      }
      std::string joined = has_frame ? "| " + join(cells, " | ") + " |" : " " + join(cells, "  ");
      joined.erase(joined.find_last_not_of(' ') + 1);
      out_(joined + "\n");
    };
    Texts dashes;
    for (const size_t width : widths) dashes.emplace_back(width, '-');
    const std::string border = has_frame ? "+-" + join(dashes, "-+-") + "-+\n" : "";
    out_(border);
    if (format_.has_header) {
      line(headers_);
      has_frame ? out_(border) : line(dashes);
    }
    each_row(line);
    out_(border);
  }

 private:
  void each_row(const std::function<void(const Texts&)>& visit) const {
    Texts cells(table_.columns.size());
    table_.rows([&](const Row& row) {
      if (row.size() != cells.size()) throw Error("internal error: a row does not fit its table");
      for (size_t i = 0; i < cells.size(); ++i) {
        const Column& column = table_.columns[i];
        if (const auto* raw = std::get_if<std::string_view>(&row[i].value())) {
          cells[i] = shown_text(*raw, column, format_);
          continue;
        }
        cells[i] = number_text(column, row[i], unit_).value_or("");
        if (format_.groups_digits && !format_.is_data() && column.kind != Kind::id) {
          cells[i] = group_digits(cells[i]);
        }
      }
      visit(cells);
    });
  }

  const Format& format_;
  const Table& table_;
  TimeUnit unit_;
  const Output& out_;
  Texts headers_;
};

}  // namespace

const char* Format::extension() const { return extensions[layout]; }

Format parse_format(std::string_view given) {
  const std::string lower = lower_case(given);
  const std::vector<std::string_view> parts = split(lower, ':');
  const auto* found = std::ranges::find(layout_names, parts[0]);
  if (found == layout_names.end()) {
    const Texts known(layout_names.begin(), layout_names.end());
    throw wrong_call(text("there is no format \"{}\".{} The formats are {}.", parts[0],
                          suggestion(parts[0], known), join(known, ", ")));
  }
  Format format{static_cast<Format::Layout>(found - layout_names.begin())};
  for (size_t i = 1; i < parts.size(); ++i) {
    bool* setting = parts[i] == "nohdr"     ? &format.has_header
                    : parts[i] == "nofmt"   ? &format.groups_digits
                    : parts[i] == "nolimit" ? &format.cuts_names
                    : parts[i] == "raw"     ? &format.guards_formulas
                                            : nullptr;
    if (setting == nullptr) {
      throw wrong_call(text("the format {} has no argument \"{}\". There are nohdr, nofmt, nolimit and raw.",
                            parts[0], parts[i]));
    }
    *setting = false;
  }
  return format;
}

void print_title(const Format& format, std::string_view title, const Output& out) {
  if (format.layout == Format::hdoc || format.layout == Format::htable) {
    return out("<h2>" + html_text(title) + "</h2>\n");
  }
  out(format.layout == Format::markdown ? text("\n## {}\n\n", markdown_text(title))
                                        : text("\n ** {}:\n\n", printable(title)));
}

void print_table(const Format& format, const Table& table, TimeUnit unit, const Output& out) {
  const Printer printer(format, table, unit, out);
  switch (format.layout) {
    case Format::csv:
      return printer.separated(",");
    case Format::tsv:
      return printer.separated("\t");
    case Format::json:
      return printer.json();
    case Format::hdoc:
    case Format::htable:
      return printer.html();
    case Format::markdown:
      return printer.markdown();
    default:
      return printer.aligned(format.layout == Format::table);
  }
}

std::string_view document_start(const Format& format) {
  if (format.layout != Format::hdoc) return "";
  return "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta "
         "charset=\"utf-8\">\n<title>Timeloom</title>\n<style>\n"
         ":root { color-scheme: light dark; font: 14px system-ui, sans-serif; }\n"
         "table { border-collapse: collapse; font-variant-numeric: tabular-nums; }\n"
         "th, td { padding: 3px 10px; border-bottom: 1px solid #8884; vertical-align: top; }\n"
         "[align] { white-space: nowrap; }\n"
         "th:not([align]), td:not([align]) { text-align: left; overflow-wrap: anywhere; min-width: 8em; }\n"
         "</style>\n</head>\n<body>\n";
}

std::string_view document_end(const Format& format) {
  return format.layout == Format::hdoc ? "</body>\n</html>\n" : "";
}

}  // namespace timeloom::report
