#include "record/cpu/modules.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/format.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

namespace python = wire::python;

constexpr size_t most_unused = 64;
constexpr std::string_view vdso = "[vdso]";
constexpr std::string_view deleted = " (deleted)";

// Every process on a kernel has the same one.
std::shared_ptr<const symbols::Binary> own_vdso() {
  const auto* start = reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  if (start == nullptr) return nullptr;
  const auto header = load<Elf64_Ehdr>(start);
  return std::make_shared<symbols::Binary>(
      std::string(vdso), std::string(start, header.e_shoff + size_t{header.e_shnum} * header.e_shentsize));
}

// The first page has the headers and the build id.
bool starts_as_mapped(const Fd& file, uint64_t address, RemoteMemory& memory) {
  std::array<char, 1024> ours{};
  std::array<char, 1024> theirs{};
  return read_at(file, 0, ours.data(), ours.size()) == ours.size() &&
         memory.read(address, theirs.data(), theirs.size()) && ours == theirs;
}

std::optional<uint64_t> bias_of(const Region& region, const Module& module) {
  const auto shift =
      module.file ? module.file->shift_of(region.offset, region.end - region.start) : std::nullopt;
  return shift ? std::optional(region.start - region.offset - *shift) : std::nullopt;
}

}  // namespace

Module::Module(std::string shown, std::shared_ptr<const symbols::Binary> opened)
    : path(std::move(shown)),
      binary(std::move(opened)),
      is_probe(base_name(path).starts_with("libtimeloom-")) {
  if (!binary) return;
  rules.emplace(file.emplace(binary));
  if (base_name(path).starts_with("lib") && !base_name(path).starts_with("libpython")) return;
  file->each_symbol(symbols::ElfFile::Table::dynamic, [this](const symbols::ElfSymbol& symbol) {
    const std::string_view name = symbol.name;
    if (name == python::runtime_symbol) python.runtime = symbol.address;
    if (name == python::code_type_symbol) python.code_type = symbol.address;
    if (name == python::version_symbol) python.version = symbol.address;
    if (name == python::symbol_of_3_10) python.of_3_10 = symbol.address;
  });
}

bool Region::has_file() const {
  return path == vdso || (path.starts_with('/') && !path.starts_with("//") && !path.starts_with("/memfd:") &&
                          !path.starts_with("/dev/zero") && !path.starts_with("/anon_hugepage"));
}

// An inode's number is soon reused, so the file must also be older than the mapping. Where that cannot be
// seen, as on some overlays and with a file server whose clock is ahead, it must be what the process has in
// memory.
std::shared_ptr<Module> Modules::open(const Region& region, const std::string& candidate,
                                      RemoteMemory& memory) {
  const Fd file = open_regular_file(candidate);
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return nullptr;
  const std::string path = region.path.substr(0, region.path.rfind(deleted));
  const int64_t changed = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
  const std::tuple key = {path, status.st_ino, changed};
  const auto known = known_.find(key);
  Fd kept = known == known_.end() ? if_spare(duplicate(file)) : Fd();
  if (known == known_.end() && !kept) return nullptr;
  const std::shared_ptr<Module> module =
      known != known_.end()
          ? known->second
          : std::make_shared<Module>(path, std::make_shared<symbols::Binary>(path, std::move(kept)));
  if (known == known_.end()) module->inode = status.st_ino;
  const bool is_same = status.st_ino == region.inode && changed <= wall_origin_ + region.since;
  const std::optional<uint64_t> bias = bias_of(region, *module);
  const std::optional<symbols::ElfFile>& elf = module->file;
  if (!bias || !elf || (!is_same && !starts_as_mapped(file, *bias + elf->base(), memory))) return nullptr;
  const auto is_unused = [](const auto& entry) { return entry.second.use_count() == 1; };
  if (known == known_.end() && static_cast<size_t>(std::ranges::count_if(known_, is_unused)) > most_unused) {
    std::erase_if(known_, is_unused);
  }
  return known_[key] = module;
}

void Modules::resolve(Region& region, pid_t pid, RemoteMemory& memory, Observations& out) {
  if (region.path == vdso) {
    std::shared_ptr<Module>& module = known_[{region.path, 0, 0}];
    // That of a 32-bit program is another.
    if (!module) module = std::make_shared<Module>(region.path, own_vdso());
    region.module = region.start >> 32 != 0 ? module : std::make_shared<Module>(region.path, nullptr);
    region.bias = region.start;
    return;
  }
  for (const std::string& candidate :
       {text("/proc/{}/root{}", pid, region.path), region.path,
        text("/proc/{}/map_files/{:x}-{:x}", pid, region.start, region.end), text("/proc/{}/exe", pid)}) {
    region.module = open(region, candidate, memory);
    if (region.module) {
      region.bias = bias_of(region, *region.module).value_or(0);
      return;
    }
  }
  region.module = std::make_shared<Module>(region.path.substr(0, region.path.rfind(deleted)), nullptr);
  region.bias = region.start - region.offset;
  if (region.module->is_probe) return;
  out.report({"binary_not_read",
              text("{} cannot be read as it was when it was loaded, so its frames have offsets and no names, "
                   "and stacks may be cut there. It was deleted, replaced or damaged, or the recorder may "
                   "not read it or is short of descriptors.",
                   region.module->path),
              "cpu", false},
             region.since);
}

std::shared_ptr<Module> Modules::for_jit(pid_t pid, trace::Nanos since) const {
  auto module = std::make_shared<Module>("[jit]", nullptr);
  const std::vector<uint64_t> pids =
      numbers_after(read_file(text("/proc/{}/status", pid)).value_or(""), "NSpid:");
  module->jit_maps = {
      text("/proc/{}/root/tmp/perf-{}.map", pid, pids.empty() ? static_cast<uint64_t>(pid) : pids.back()),
      text("/tmp/perf-{}.map", pid)};
  module->jit_since = wall_origin_ + since;
  return module;
}

}  // namespace timeloom::record
