#include "record/rank_windows.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"

namespace timeloom::record {
namespace {

constexpr const char* suffix = ".capturing";

}  // namespace

RankWindows::RankWindows(const std::string& output) {
  if (output.empty()) return;
  folder_ = folder_of(output);
  marker_ = folder_ + "/." + output.substr(output.rfind('/') + 1) + suffix;
  // A recorder that was killed may have left one.
  show(false);
}

void RankWindows::show(bool is_open) {
  if (marker_.empty() || std::exchange(is_shown_, is_open) == is_open) return;
  if (is_open) {
    const Fd created(open(marker_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  } else {
    unlink(marker_.c_str());
  }
}

bool RankWindows::is_any_open() const {
  return !folder_.empty() && std::ranges::any_of(list_folder(folder_), [](const std::string& name) {
    return name.ends_with(suffix);
  });
}

}  // namespace timeloom::record
