#include "symbols/symbol_table.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/demangle.h"
#include "base/text.h"

namespace timeloom::symbols {

bool SymbolTable::add(const ElfFile& file, ElfFile::Table table) {
  is_sorted_ = false;
  return file.each_symbol(table, [this](const ElfSymbol& symbol) {
    if (!symbol.is_function || symbol.size == 0) return;
    const size_t underscores = symbol.name[1] == 'Z' ? 0 : std::strspn(symbol.name, "_");
    entries_.push_back(
        {symbol.address, symbol.size, symbol.name, underscores * 2 + (symbol.is_local ? 1 : 0)});
  });
}

// It gives no sizes, so a function reaches to the next symbol. One who may not see addresses gets zeros.
void SymbolTable::add_kernel(std::string text) {
  constexpr uint64_t longest_function = 1 << 20;
  kernel_text_ = std::move(text);
  is_sorted_ = false;
  for (std::string_view line : split(kernel_text_, '\n')) {
    const std::optional<uint64_t> start = take_hexadecimal(line);
    if (start.value_or(0) == 0 || line.size() < 4 || (line[1] != 't' && line[1] != 'T')) continue;
    const auto name = static_cast<size_t>(&line[3] - kernel_text_.data());
    kernel_text_[name + std::min(line.find('\t', 3), line.size()) - 3] = '\0';
    entries_.push_back(
        {start.value_or(0), longest_function, &kernel_text_[name], std::strspn(&line[3], "_")});
  }
}

const char* SymbolTable::find(uint64_t address) {
  if (!std::exchange(is_sorted_, true)) {
    std::ranges::sort(entries_, {},
                      [](const Entry& entry) { return std::pair(entry.start, entry.obscurity); });
    const auto repeats = std::ranges::unique(entries_, {}, &Entry::start);
    entries_.erase(repeats.begin(), repeats.end());
  }
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  return after != entries_.begin() && address - after[-1].start < after[-1].size ? after[-1].name : nullptr;
}

void JitMap::append(std::string_view bytes) {
  constexpr size_t longest_line = size_t{1} << 20;
  rest_ += bytes;
  size_t start = rest_.starts_with("\xef\xbb\xbf") ? 3 : 0;
  for (size_t end = 0; (end = rest_.find_first_of("\r\n", start)) != std::string::npos; start = end + 1) {
    add_line(std::string_view(rest_).substr(start, end - start));
  }
  rest_.erase(0, rest_.size() - start > longest_line ? rest_.size() : start);
}

void JitMap::add_line(std::string_view line) {
  const std::optional<uint64_t> start = take_hexadecimal(line);
  const std::optional<uint64_t> size = take_hexadecimal(line);
  if (!start || !size || *start + *size <= *start || trim(line).empty() || trim(line).size() == line.size()) {
    return;
  }
  auto first = by_start_.lower_bound(*start);
  if (first != by_start_.begin() && std::prev(first)->second.first > *start) --first;
  by_start_.erase(first, by_start_.lower_bound(*start + *size));
  by_start_[*start] = {*start + *size, std::string(trim(line))};
}

const std::string* JitMap::find(uint64_t address) const {
  const auto after = by_start_.upper_bound(address);
  if (after == by_start_.begin()) return nullptr;
  const auto& [end, name] = std::prev(after)->second;
  return address < end ? &name : nullptr;
}

std::string function_name(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('@', 1));
  // Not at any dot, which names of Go and Rust have too.
  for (const char* suffix :
       {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias"}) {
    symbol = symbol.substr(0, symbol.find(suffix, 1));
  }
  std::string name = demangle(symbol, Demangled::name_only);
  return name.empty() ? std::string(symbol) : name;
}

}  // namespace timeloom::symbols
