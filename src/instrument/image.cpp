#include "instrument/image.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/format.h"

namespace timeloom::instrument {
namespace {

constexpr uint64_t address_limit = uint64_t{1} << 47;
constexpr size_t most_segments = 256;
constexpr size_t longest_name = 256;
constexpr int64_t packed_relocations = 36;
constexpr int64_t packed_relocations_size = 35;

std::string name_in(std::string_view bytes) { return std::string(bytes.substr(0, bytes.find('\0'))); }

}  // namespace

Image::Image(std::shared_ptr<const symbols::Binary> binary)
    : binary_(std::move(binary)), size_(binary_->size()) {
  read_header();
  read_segments();
  read_sections();
  check_kind();
}

void Image::refuse(std::string_view reason) const {
  throw Error(text("cannot instrument {}: {}", path(), reason));
}

void Image::refuse_as_damaged(std::string_view part) const {
  refuse(text("it is cut short or damaged, in its {}. Copy or build it again.", part));
}

void Image::read_header() {
  const std::string start = read_file(0, sizeof header_);
  if (start.starts_with("#!")) {
    refuse("it is a script. Instrument its interpreter, or run it under `timeloom profile --instrument`.");
  }
  if (!start.starts_with(ELFMAG)) refuse("it is no ELF file. Name a program or a shared library.");
  if (start.size() < sizeof header_) refuse_as_damaged("header");
  header_ = load<Elf64_Ehdr>(start.data());
  if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB) {
    refuse("it is for a 32-bit or big-endian CPU. Build it for x86-64.");
  }
  if (header_.e_type != ET_EXEC && header_.e_type != ET_DYN) {
    refuse("it is an object file or a core dump. Name a linked program or a shared library.");
  }
}

void Image::read_segments() {
  if (header_.e_phnum > most_segments) refuse(text("it has over {} program headers.", most_segments));
  segments_ = items_in<Elf64_Phdr>(read_file(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr)));
  if (header_.e_phentsize != sizeof(Elf64_Phdr) || segments_.size() != header_.e_phnum) {
    refuse_as_damaged("program headers");
  }
  uint64_t end = 0;
  for (const Elf64_Phdr& part : segments_) {
    if (part.p_type != PT_LOAD) continue;
    if (part.p_offset > size_ || part.p_filesz > size_ - part.p_offset || part.p_filesz > part.p_memsz ||
        part.p_vaddr < end || part.p_vaddr > address_limit || part.p_memsz > address_limit) {
      refuse_as_damaged("segments");
    }
    end = part.p_vaddr + part.p_memsz;
  }
  if (const Elf64_Phdr* part = segment(PT_DYNAMIC)) {
    dynamic_ = items_in<Elf64_Dyn>(read(part->p_vaddr, std::min<uint64_t>(part->p_filesz, 1 << 20)));
    dynamic_.erase(std::ranges::find(dynamic_, DT_NULL, &Elf64_Dyn::d_tag), dynamic_.end());
  }
}

void Image::read_sections() {
  if (header_.e_shnum == 0) return;
  const auto headers = items_in<Elf64_Shdr>(read_file(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)));
  if (header_.e_shentsize != sizeof(Elf64_Shdr) || headers.size() != header_.e_shnum ||
      header_.e_shstrndx >= headers.size()) {
    refuse_as_damaged("section headers");
  }
  for (const Elf64_Shdr& one : headers) {
    const bool is_in_file = one.sh_offset <= size_ && one.sh_size <= size_ - one.sh_offset;
    if (one.sh_addr > address_limit || one.sh_size > address_limit ||
        (one.sh_type != SHT_NOBITS && !is_in_file)) {
      refuse_as_damaged("sections");
    }
    sections_.push_back(
        {name_in(read_file(headers[header_.e_shstrndx].sh_offset + one.sh_name, longest_name)), one});
  }
}

void Image::check_kind() const {
  for (const char* name : {".go.buildinfo", ".gopclntab", ".note.go.buildid", ".go_export"}) {
    if (section(name) != nullptr) {
      refuse(
          "it is built by Go, whose runtime moves stacks and must know all code that runs. Use the samples "
          "of `timeloom profile`, or Go's pprof.");
    }
  }
  if (const Section* code = section(".text"); code != nullptr && code->header.sh_type == SHT_NOBITS) {
    refuse("it has debug information and no code. Name the binary that it belongs to.");
  }
  if (sections_.empty() && read_file(0, page_size).find("UPX!") != std::string::npos) {
    refuse("it is packed, so its code is not there to be read. Unpack it first, with `upx -d`.");
  }
  const bool is_static_pie = (dynamic(DT_FLAGS_1) & DF_1_PIE) != 0 && segment(PT_INTERP) == nullptr;
  if (dynamic_.empty() || is_static_pie) {
    refuse(
        sections_.empty()
            ? "it is packed or linked statically, so it cannot load a probe. Unpack it, or link it "
              "dynamically."
            : "it is linked statically, so it cannot load a probe. Link it dynamically, or use the samples "
              "of `timeloom profile`.");
  }
}

const Elf64_Phdr* Image::segment(uint32_t type) const {
  const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  return found != segments_.end() ? &*found : nullptr;
}

const Section* Image::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

const Elf64_Phdr* Image::segment_at(uint64_t address) const {
  const auto found = std::ranges::find_if(segments_, [address](const Elf64_Phdr& part) {
    return part.p_type == PT_LOAD && address - part.p_vaddr < part.p_filesz;
  });
  return found != segments_.end() ? &*found : nullptr;
}

uint64_t Image::dynamic(int64_t tag) const {
  const auto found = std::ranges::find(dynamic_, tag, &Elf64_Dyn::d_tag);
  return found != dynamic_.end() ? found->d_un.d_val : 0;
}

std::string Image::read_file(uint64_t offset, uint64_t size) const {
  constexpr uint64_t piece = 16 * page_size;
  constexpr size_t most_pieces = 1024;
  if (offset >= size_) return "";
  size = std::min(size, size_ - offset);
  if (offset % piece + size > piece) return binary_->read(offset, size);
  if (pages_.size() == most_pieces) pages_.clear();
  const auto [page, is_new] = pages_.try_emplace(offset / piece);
  if (is_new) {
    page->second = binary_->read(offset / piece * piece, std::min(piece, size_ - offset / piece * piece));
  }
  return page->second.substr(std::min(offset % piece, page->second.size()), size);
}

std::string Image::read(uint64_t address, uint64_t size) const {
  const Elf64_Phdr* part = segment_at(address);
  if (part == nullptr) return "";
  const uint64_t into = address - part->p_vaddr;
  return read_file(part->p_offset + into, std::min(size, part->p_filesz - into));
}

void Image::each_relocation(const std::function<void(const Elf64_Rela&)>& visit) const {
  for (const auto& [table, size] : {std::pair(DT_RELA, DT_RELASZ), {DT_JMPREL, DT_PLTRELSZ}}) {
    const std::string bytes = read(dynamic(table), dynamic(size));
    if (bytes.size() != dynamic(size)) refuse_as_damaged("relocations");
    std::ranges::for_each(items_in<Elf64_Rela>(bytes), visit);
  }
  const auto visit_word = [&](uint64_t address) {
    if (const std::string word = read(address, 8); word.size() == 8) {
      visit({address, R_X86_64_RELATIVE, load<int64_t>(word.data())});
    }
  };
  // An even entry is an address, and an odd one a bit for each of the 63 words that come next.
  uint64_t next = 0;
  for (const uint64_t entry :
       items_in<uint64_t>(read(dynamic(packed_relocations), dynamic(packed_relocations_size)))) {
    if (entry % 2 == 0) {
      visit_word(entry);
      next = entry + 8;
      continue;
    }
    for (int bit = 1; bit < 64; ++bit, next += 8) {
      if ((entry >> bit & 1) != 0) visit_word(next);
    }
  }
}

std::pair<std::string, Elf64_Sym> Image::symbol_of(const Elf64_Rela& relocation) const {
  const std::string bytes =
      read(dynamic(DT_SYMTAB) + ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
  if (bytes.size() != sizeof(Elf64_Sym)) refuse_as_damaged("dynamic symbols");
  const auto symbol = load<Elf64_Sym>(bytes.data());
  return {name_in(read(dynamic(DT_STRTAB) + symbol.st_name, longest_name)), symbol};
}

}  // namespace timeloom::instrument
