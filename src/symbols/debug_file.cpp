#include "symbols/debug_file.h"

#include <zlib.h>

#include "base/bytes.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::symbols {
namespace {

uint32_t checksum_of(const std::string& path) {
  const Fd file = open_regular_file(path);
  std::vector<uint8_t> piece(size_t{1} << 20);
  uLong sum = 0;
  for (size_t at = 0, size = 0; (size = read_at(file, at, piece.data(), piece.size())) > 0; at += size) {
    sum = crc32_z(sum, piece.data(), size);
  }
  return static_cast<uint32_t>(sum);
}

}  // namespace

std::unique_ptr<ElfFile> find_debug_file(const ElfFile& binary, const std::vector<std::string>& folders) {
  const std::string id = binary.build_id();
  const std::string digits = in_hexadecimal(id);
  // A file name, padding, and that file's CRC.
  const std::string_view link = binary.section(".gnu_debuglink");
  const std::string_view linked = link.size() >= 8 ? link.substr(0, link.find('\0')) : "";
  const std::string& path = binary.binary().path();

  std::vector<std::string> roots = folders;
  roots.emplace_back("/usr/lib/debug");
  std::vector<std::string> candidates;
  for (const std::string& root : roots) {
    if (id.size() < 2) break;
    candidates.push_back(text("{}/.build-id/{}/{}.debug", root, digits.substr(0, 2), digits.substr(2)));
    for (const char* suffix : {".debug", ""}) {
      candidates.push_back(text("{}/{}{}", root, base_name(path), suffix));
    }
  }
  roots.insert(roots.end(),
               {folder_of(path), folder_of(path) + "/.debug", "/usr/lib/debug" + folder_of(path)});
  for (const std::string& root : roots) {
    if (!linked.empty()) candidates.push_back(text("{}/{}", root, linked));
  }

  for (const std::string& candidate : candidates) {
    const std::shared_ptr<const Binary> opened = candidate != path ? open_binary(candidate) : nullptr;
    if (!opened) continue;
    auto file = std::make_unique<ElfFile>(opened);
    const bool is_same_build = id.empty() ? checksum_of(candidate) == load<uint32_t>(&link[link.size() - 4])
                                          : file->build_id() == id;
    if (is_same_build && file->size_of_sections(".symtab") + file->size_of_sections(".debug_info") > 0) {
      return file;
    }
  }
  return nullptr;
}

}  // namespace timeloom::symbols
