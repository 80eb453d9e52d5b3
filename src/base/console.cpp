#include "base/console.h"

#include <unistd.h>

#include <chrono>
#include <mutex>
#include <set>
#include <tuple>

#include "base/file.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::console {
namespace {

using Clock = std::chrono::steady_clock;

std::recursive_mutex mutex;
bool is_quiet = false;
bool progress_shown = false;
Clock::time_point next_progress = Clock::now() + std::chrono::seconds(1);

// There is nowhere to report a failure to write to stderr.
void put(std::string_view bytes) { std::ignore = write_all(STDERR_FILENO, bytes); }

void print(std::string_view label, std::string_view message) {
  const std::lock_guard lock(mutex);
  static std::set<std::string> said;
  if (!said.emplace(message).second) return;
  end_progress();
  put(text("timeloom: {}{}\n", label, printable(message)));
}

}  // namespace

void set_quiet(bool quiet) { is_quiet = quiet; }

void notice(std::string_view message) {
  if (!is_quiet) print("", message);
}

void warning(std::string_view message) { print("warning: ", message); }

void error(std::string_view message) { print("error: ", message); }

void progress(std::string_view what, uint64_t done, uint64_t total) {
  if (is_quiet) return;
  const std::lock_guard lock(mutex);
  if (total == 0 || Clock::now() < next_progress) return;
  next_progress = Clock::now() + std::chrono::milliseconds(100);
  if (isatty(STDERR_FILENO) == 0) return;
  put(text("\r\x1b[K{}: {}%", printable(what), done * 100 / total));
  progress_shown = true;
}

void end_progress() {
  const std::lock_guard lock(mutex);
  if (std::exchange(progress_shown, false)) put("\r\x1b[K");
}

}  // namespace timeloom::console
