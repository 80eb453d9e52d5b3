#include "import/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "import/gzip.h"
#include "import/importers.h"

namespace timeloom::import {
namespace {

constexpr std::string_view own_suffix = ".tloom";
constexpr std::string_view closed_suffix = ".nsys-rep";

// For content that must be read more than once, and by path. SQLite cannot open a file that has no name.
class TemporaryCopy {
 public:
  TemporaryCopy() : fd_(named_scratch_file(path_)) {}
  TemporaryCopy(const TemporaryCopy&) = delete;
  TemporaryCopy& operator=(const TemporaryCopy&) = delete;
  ~TemporaryCopy() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }
  Fd& fd() { return fd_; }

 private:
  std::string path_;
  Fd fd_;
};

std::string start_of(const Fd& fd) {
  std::string start(4096, '\0');
  start.resize(read_at(fd, 0, start.data(), start.size()));
  return start;
}

Error unknown_format(const std::string& name, std::string_view start) {
  if (start.empty()) {
    return Error(text("{} is empty. The recording or the copy did not get started: make it again.", name));
  }
  if (name.ends_with(closed_suffix) || name.ends_with(".qdrep") ||
      start.starts_with("NVIDIA Tegra Profiler Report")) {
    return Error(
        text("{0} is in the closed format of Nsight Systems, which Timeloom does not read. Bring its SQLite "
             "export instead: `nsys export --type sqlite {0}`.",
             name));
  }
  if (name.ends_with(".ncu-rep")) {
    return Error(text(
        "{} is a report of Nsight Compute, on the inside of single kernels. Open it with that tool.", name));
  }
  std::vector<std::string> formats = {".tloom recordings"};
  for (const Importer& importer : importers()) formats.emplace_back(importer.format);
  return Error(
      text("{} is not a trace that Timeloom knows, or is damaged at its start. It reads {}, also gzipped. "
           "`timeloom profile` makes a recording.",
           name, join(formats, " and ")));
}

void add_content(trace::Run& run, const Input& input, Fd fd, bool may_be_compressed) {
  const std::string start = start_of(fd);
  if (may_be_compressed && is_gzip(start)) {
    TemporaryCopy copy;
    if (!gunzip(fd, copy.fd())) {
      console::warning(
          text("the gzip data of {} is cut or damaged. If this is a copy, copy it again.", input.name));
    }
    return add_content(run, {input.name, copy.path()}, std::move(copy.fd()), false);
  }
  for (const Importer& importer : importers()) {
    if (!importer.recognises(start)) continue;
    Fd converted = scratch_file();
    importer.convert(input, [&converted](const std::string& bytes) { write_scratch(converted, bytes); });
    return run.add_file(input.name, std::move(converted));
  }
  if (!trace::is_tloom(fd)) throw unknown_format(input.name, start);
  run.add_file(input.name, std::move(fd));
}

void add_file(trace::Run& run, const std::string& path) {
  Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!fd || fstat(fd.get(), &status) != 0) {
    const char* advice = errno == ENOENT   ? "Check the path."
                         : errno == EMFILE ? "Raise `ulimit -n`."
                                           : "Check its permissions.";
    throw Error(text("cannot open {}: {}. {}", path, errno_text(errno), advice));
  }
  if (S_ISREG(status.st_mode)) return add_content(run, {path, path}, std::move(fd), true);
  if (!S_ISFIFO(status.st_mode)) throw Error(text("{} is not a file. Name a recording or an export.", path));
  TemporaryCopy copy;
  std::string buffer(size_t{1} << 16, '\0');
  for (ssize_t size = 0; (size = read(fd.get(), buffer.data(), buffer.size())) > 0;) {
    write_scratch(copy.fd(), {buffer.data(), static_cast<size_t>(size)});
  }
  add_content(run, {path, copy.path()}, std::move(copy.fd()), true);
}

void add_folder(OpenedRun& opened, const std::string& folder) {
  const size_t before = opened.run.files().size();
  for (const std::string& name : list_folder(folder)) {
    if (!name.ends_with(own_suffix)) continue;
    try {
      add_file(opened.run, folder.ends_with('/') ? folder + name : text("{}/{}", folder, name));
    } catch (const Error& error) {
      opened.warnings.emplace_back(error.what());
    }
  }
  if (opened.run.files().size() > before) return;
  if (!opened.warnings.empty()) throw Error(opened.warnings.front());
  throw Error(text(
      "the folder {} has no .tloom file. Name a file, or the folder that `profile -o` made for the ranks.",
      folder));
}

// The ranks of one job run at the same time, and each is there once.
void warn_of_mixed_runs(const trace::Run& run) {
  constexpr trace::Nanos longest_gap = 10'000'000'000;
  std::vector<const trace::TraceFile*> files;
  for (const auto& file : run.files()) files.push_back(file.get());
  std::erase_if(files, [](const trace::TraceFile* file) { return file->time().empty(); });
  std::ranges::sort(files, {}, [](const trace::TraceFile* file) { return file->time().start; });
  for (size_t i = 1, latest = 0; i < files.size(); ++i) {
    const trace::TraceFile& before = *files[i - 1];
    if (files[i]->attributes() == before.attributes() && files[i]->size() == before.size() &&
        files[i]->time() == before.time()) {
      console::warning(text("{} and {} are the same recording, which is counted twice. Name it once.",
                            before.path(), files[i]->path()));
    } else if (files[i]->time().start - files[latest]->time().end > longest_gap) {
      console::warning(text(
          "{} starts long after {} ends, so they seem to be of different runs. They are added up. Name the "
          "files of one run to keep them apart.",
          files[i]->path(), files[latest]->path()));
    }
    if (files[i]->time().end > files[latest]->time().end) latest = i;
  }
}

// Scripts written for nsys ask for NAME.nsys-rep or NAME.sqlite after `profile -o NAME`.
std::string existing_path(const std::string& path) {
  if (exists(path)) return path;
  const std::string base = base_of(path);
  for (const std::string& other : {base + std::string(own_suffix), base + "/"}) {
    if (other.ends_with('/') ? !exists(other + "rank-0.tloom") : !exists(other)) continue;
    console::notice(text("{} does not exist, so {} is read.", path, other));
    return other;
  }
  return path;
}

}  // namespace

std::string base_of(std::string path) {
  while (path.size() > 1 && (path.ends_with('/') || path.ends_with("/."))) path.pop_back();
  if (path == ".") return "./";
  for (const std::string_view suffix :
       std::initializer_list<std::string_view>{".gz", own_suffix, closed_suffix, ".sqlite", ".db"}) {
    if (path.ends_with(suffix)) path.resize(path.size() - suffix.size());
  }
  return path;
}

OpenedRun open_run(const std::vector<std::string>& paths) {
  OpenedRun opened;
  for (const std::string& given : paths) {
    const std::string path = existing_path(given);
    is_folder(path) ? add_folder(opened, path) : add_file(opened.run, path);
  }
  warn_of_mixed_runs(opened.run);
  return opened;
}

}  // namespace timeloom::import
