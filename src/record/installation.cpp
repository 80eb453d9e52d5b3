#include "record/installation.h"

#include <sys/stat.h>
#include <unistd.h>

#include <functional>

#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

bool is_preloadable(const std::string& path) { return path.find_first_of(" :$") == std::string::npos; }

}  // namespace

std::string library_folder() {
  const std::string program = link_target("/proc/self/exe");
  if (program.empty()) {
    throw Error("cannot find where Timeloom is installed, as /proc is not mounted. Mount it.");
  }
  // An installation shares its prefix with other software.
  const std::string folder = folder_of(folder_of(program)) + "/lib";
  return is_folder(folder + "/timeloom") ? folder + "/timeloom" : folder;
}

std::string preloadable_library_folder() {
  std::string folder = library_folder();
  if (is_preloadable(folder)) return folder;
  // The link stays, because processes that outlive the recording still load through it.
  const std::string links = text("{}/timeloom-{}", temporary_folder(), geteuid());
  std::string link = text("{}/{:x}", links, std::hash<std::string>()(folder));
  mkdir(links.c_str(), 0755);
  struct stat status{};
  const bool is_ours = lstat(links.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                       status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  if (is_ours && is_preloadable(link) && link.starts_with('/') &&
      (symlink(folder.c_str(), link.c_str()) == 0 || link_target(link) == folder)) {
    return link;
  }
  throw Error(
      text("the loader cannot preload from {}, which has a space, a colon or a $ in its path, and no link to "
           "it could be made in {}. Move Timeloom, or set TMPDIR to a folder of your own.",
           folder, links));
}

}  // namespace timeloom::record
