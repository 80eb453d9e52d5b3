#include "record/causal/code_map.h"

#include <filesystem>

#include "base/format.h"
#include "base/text.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

using symbols::Registers;
using symbols::Rule;
using wire::causal::Board;
using wire::causal::CodeTable;
using wire::causal::Entry;

constexpr double least_share = 0.01;
constexpr size_t most_candidates = 16;

// The probe follows only the two forms that compilers make.
Entry entry_for(const Rule& rule) {
  const auto is_saved = [](const Rule::Value& value) {
    return value.form == Rule::Value::loaded && value.base == Rule::frame && value.offset < 0 &&
           value.offset % 8 == 0 && value.then == 0;
  };
  const Rule::Value& frame = rule.frame_address;
  const Rule::Value& saved = rule.preserved[0];
  static_assert(Registers::preserved[0] == Registers::bp);
  const auto frame_words = static_cast<uint32_t>(frame.offset / 8);
  const auto saved_words = static_cast<uint32_t>(is_saved(saved) ? saved.offset / -8 : 0);
  if (rule.kind != Rule::call || frame.form != Rule::Value::computed ||
      (frame.base != Registers::sp && frame.base != Registers::bp) || !is_saved(rule.return_address) ||
      rule.return_address.offset != -8 || frame_words > Entry::most_frame_words ||
      saved_words > Entry::most_saved_words) {
    return {};
  }
  return Entry::unwinds(frame.base == Registers::bp, frame_words, saved_words);
}

bool is_of_system(std::string_view path) {
  const auto starts = {"/usr/lib", "/lib", "/usr/include/", "/rustc/", "["};
  return std::ranges::any_of(starts, [path](const char* start) { return path.starts_with(start); }) ||
         path.find("/include/c++/") != std::string_view::npos;
}

std::string line_of_file(const std::string& path, uint32_t line) {
  constexpr size_t longest = 160;
  const std::string whole = line > 0 && open_regular_file(path) ? read_file(path).value_or("") : "";
  const std::vector<std::string_view> lines = split(whole, '\n');
  return line - 1 < lines.size() ? std::string(trim(lines[line - 1]).substr(0, longest)) : "";
}

}  // namespace

// Maps are read after the files were mapped, so each file is checked against what the process has.
CodeMap::CodeMap(Board& board, const Options& options)
    : board_(board),
      options_(*options.causal),
      debug_folders_(options.cpu.debug_folders),
      modules_(wall_clock_ns()) {}

uint32_t CodeMap::add_process(pid_t pid) {
  constexpr uint32_t between_burials = 256;
  if (last_space_ % between_burials == 0) {
    std::erase_if(processes_, [](const auto& entry) { return !process_exists(entry.second.pid); });
  }
  last_space_ = last_space_ % (CodeTable::most_spaces - 1) + 1;
  processes_[last_space_] = {pid};
  return last_space_;
}

void CodeMap::forget_processes() {
  processes_.clear();
  if (last_block_ > CodeTable::most_blocks / 2) clear_table();
}

// A probe that reads meanwhile may give one sample to the wrong unit.
void CodeMap::clear_table() {
  for (std::atomic<uint32_t>& slot : board_.code.index) slot.store(0, std::memory_order_relaxed);
  last_block_ = 0;
}

void CodeMap::publish(uint64_t key, const Entries& entries) {
  if (board_.code.find(key) != nullptr) return;
  if (last_block_ + 1 == CodeTable::most_blocks) clear_table();
  board_.code.blocks[++last_block_] = {key, entries};
  board_.code.slot_of(key).store(last_block_, std::memory_order_release);
}

bool CodeMap::answer_misses() {
  const uint64_t deadline = wire::monotonic_ns() + 20'000'000;
  bool has_any = false;
  for (std::atomic<uint64_t>& missed : board_.code.missed) {
    if (missed.load(std::memory_order_relaxed) == 0) continue;
    has_any = true;
    answer(missed.exchange(0));
    if (wire::monotonic_ns() > deadline) break;
  }
  return has_any;
}

Region* CodeMap::find_region(Process& process, uint64_t address) {
  if (process.space.find(address, 0) == nullptr) {
    process.space.set_all(read_file(text("/proc/{}/maps", process.pid)).value_or(""), 0);
  }
  Region* region = process.space.find(address, 0);
  if (region == nullptr || !region->has_file()) return nullptr;
  if (Observations unheard; !region->module) {
    memory_.look_at(process.pid);
    modules_.resolve(*region, process.pid, memory_, unheard);
  }
  return region->module->binary ? region : nullptr;
}

void CodeMap::answer(uint64_t key) {
  const auto process = processes_.find(CodeTable::space_in(key));
  if (process == processes_.end() || board_.code.find(key) != nullptr) return;
  const uint64_t address = CodeTable::address_in(key);
  const Region* region = find_region(process->second, address);
  if (region == nullptr) return publish(key, {});
  const auto [entry, is_new] = known_.try_emplace(region->module.get(), region->module);
  KnownModule& known = entry->second;
  if (is_new) known.is_in_scope = is_in_scope(*known.module);
  const uint64_t start = address - region->bias;
  if (!known.blocks.contains(start)) known.blocks[start] = describe(known, start);
  publish(key, known.blocks[start]);
  // A later process, or a later run, then misses only once for each module.
  if (!process->second.regions.insert(region).second) return;
  for (const auto& [other, entries] : known.blocks) {
    const uint64_t place = other + region->bias;
    if (place >= region->start && place < region->end) {
      publish(CodeTable::key_of(process->first, place), entries);
    }
  }
}

bool CodeMap::is_in_scope(const Module& module) const {
  const std::string_view name = base_name(module.path);
  if (module.is_probe || options_.binaries.excludes(name)) return false;
  if (!options_.binaries.included.empty()) return options_.binaries.includes(name);
  const bool is_library = name.find(".so") != std::string_view::npos || name.starts_with('[');
  return !is_library || (!is_of_system(module.path) && instrument::wants_module({}, module.path));
}

bool CodeMap::is_in_scope(const symbols::SourcePlace& place) const {
  const auto passes = [](const instrument::Patterns& patterns, const std::string& name, bool by_default) {
    return !patterns.excludes(name) && (patterns.included.empty() ? by_default : patterns.includes(name));
  };
  return passes(options_.functions, place.function, true) && (!options_.is_by_line || place.line != 0) &&
         passes(options_.files, place.file, !is_of_system(place.file) || !options_.binaries.included.empty());
}

CodeMap::Entries CodeMap::describe(KnownModule& known, uint64_t start) {
  Entries entries{};
  Module& module = *known.module;
  for (uint64_t i = 0; i < entries.size() && module.rules; ++i) {
    const std::optional<uint32_t> site = known.is_in_scope ? site_at(module, start + i) : std::nullopt;
    entries[i] = site ? Entry::in_scope(*site) : entry_for(module.rules->rule_at(start + i));
  }
  return entries;
}

// Of inlined functions, the innermost that is in scope.
std::optional<uint32_t> CodeMap::site_at(Module& module, uint64_t address) {
  if (!module.names) module.names.emplace(module.binary, debug_folders_);
  for (symbols::SourcePlace& place : module.names->find(address, true)) {
    if (place.function.empty()) {
      place.function = text("{}+0x{:x}", base_name(module.path), module.names->function_start(address));
    }
    place.file = std::filesystem::path(place.file).lexically_normal();
    const auto [known, is_new] = site_ids_.try_emplace({place.function, place.file, place.line});
    if (is_new && place.line != 0) with_lines_.insert(module.path);
    if (is_new && is_in_scope(place) && sites_.size() < Board::most_sites) {
      const uint32_t unit =
          unit_names_.intern(options_.is_by_line ? text("{}:{}", place.file, place.line) : place.function);
      known->second = static_cast<uint32_t>(sites_.size());
      board_.unit_of_site[sites_.size()] = unit;
      sites_.push_back({unit, place});
    }
    if (known->second) return known->second;
  }
  return std::nullopt;
}

trace::CodeUnit CodeMap::unit_at(Site& site, double share) {
  const symbols::SourcePlace& place = site.place;
  if (!site.code) site.code = options_.keeps_code ? line_of_file(place.file, place.line) : "";
  return {std::string(unit_names_[site.unit]), place.function, place.file, place.line, *site.code, share};
}

std::vector<CodeMap::Candidate> CodeMap::candidates() {
  struct Heat {
    uint64_t time = 0;
    std::pair<uint64_t, size_t> hottest_site;
  };
  std::map<uint32_t, Heat> by_unit;
  double in_scope = 0;
  for (size_t site = 0; site < sites_.size(); ++site) {
    const uint64_t time = board_.time_at_site[site].load(std::memory_order_relaxed);
    if (time == 0) continue;
    Heat& heat = by_unit[sites_[site].unit];
    heat = {heat.time + time, std::max(heat.hottest_site, {time, site})};
    in_scope += static_cast<double>(time);
  }
  std::vector<std::pair<uint32_t, Heat>> ranked(by_unit.begin(), by_unit.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second.time; });
  std::vector<Candidate> found;
  for (const auto& [id, heat] : ranked) {
    const auto time = static_cast<double>(heat.time);
    // In a flat profile no unit may have the least share.
    if (found.size() == most_candidates || (found.size() >= 3 && time < least_share * in_scope) ||
        time < least_share / 10 * in_scope) {
      break;
    }
    found.push_back({id, unit_at(sites_[heat.hottest_site.second],
                                 time / (in_scope + static_cast<double>(board_.outside.load())))});
  }
  return found;
}

bool CodeMap::has_seen_enough() const { return board_.outside > 20'000'000; }

std::string CodeMap::why_none() const {
  std::vector<std::string> inside;
  std::vector<std::string> all;
  for (const auto& [module, known] : known_) {
    if (known.is_in_scope) inside.emplace_back(base_name(module->path));
    if (!module->is_probe) all.emplace_back(base_name(module->path));
  }
  if (!has_seen_enough()) {
    return "Hardly a sample was taken. The program must run on the CPU for some tenths of a second, be "
           "linked dynamically, and leave SIGURG alone.";
  }
  if (inside.empty()) {
    return text("No binary that ran is in scope. Choose among {} with --binary-scope.", first_few(all));
  }
  if (with_lines_.empty() && (options_.is_by_line || !options_.files.included.empty())) {
    return text(
        "There is no debug information for {}, which lines and source files take. Build with -g, name the "
        "folder of its debug file with --debug-symbols, or use --unit=function.",
        first_few(inside));
  }
  return text(
      "No code that ran in {} is in scope. Widen --function-scope and --source-scope: `timeloom profile "
      "--stats=true` lists the functions that run.",
      first_few(inside));
}

}  // namespace timeloom::record
