#include "record/program_file.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::record {
namespace {

std::vector<std::string> candidates(const std::string& name) {
  if (name.empty() || name.find('/') != std::string::npos) return {name};
  const char* path = getenv("PATH");
  std::vector<std::string> paths;
  for (const std::string_view folder : split(path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin", ':')) {
    paths.push_back(text("{}/{}", folder.empty() ? "." : folder, name));
  }
  return paths;
}

bool is_runnable(const std::string& path) { return !is_folder(path) && access(path.c_str(), X_OK) == 0; }

bool has_interpreter(const Fd& file, const Elf64_Ehdr& header) {
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    read_at(file, header.e_phoff + i * header.e_phentsize, &segment, sizeof segment);
    if (segment.p_type == PT_INTERP) return true;
  }
  return false;
}

}  // namespace

std::string find_program(const std::string& name) {
  const std::vector<std::string> paths = candidates(name);
  for (const std::string& path : paths) {
    if (is_runnable(path)) return path;
  }
  const bool was_searched = name.find('/') == std::string::npos;
  for (const std::string& path : paths) {
    if (access(path.c_str(), F_OK) != 0 || (was_searched && is_folder(path))) continue;
    throw Error(is_folder(path) ? text("cannot run {}: it is a folder. Name a program.", path)
                                : text("cannot run {0}: it is not executable. Run `chmod +x {0}`, or put its "
                                       "interpreter before it.",
                                       path),
                Error::Kind::program_not_runnable);
  }
  std::string advice = was_searched ? "it is not on the PATH. Check the name, or give its path."
                                    : "no such file. Check the path.";
  if (was_searched && exists(name)) {
    advice = text("it is not on the PATH. For the file in this folder, write ./{}.", name);
  }
  throw Error(text("cannot run {}: {}", name, advice), Error::Kind::program_not_found);
}

std::optional<std::string> why_not_preloaded(const std::string& name) {
  for (const std::string& path : candidates(name)) {
    struct stat status{};
    if (!is_runnable(path) || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    Elf64_Ehdr header{};
    const bool is_elf = read_at(file, 0, &header, sizeof header) == sizeof header &&
                        std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    if (is_elf && header.e_ident[EI_CLASS] != ELFCLASS64) {
      return "it is a 32-bit program. Build it for 64 bits";
    }
    if (is_elf && !has_interpreter(file, header)) return "it is linked statically. Link it dynamically";
    if ((status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
        getxattr(path.c_str(), "security.capability", nullptr, 0) > 0) {
      return "it is setuid, setgid or has capabilities. Record a copy that is not";
    }
    break;
  }
  return std::nullopt;
}

}  // namespace timeloom::record
