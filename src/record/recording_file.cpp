#include "record/recording_file.h"

#include "base/format.h"
#include "base/text.h"
#include "record/flight/snapshot.h"

namespace timeloom::record {
namespace {

std::string wrote(const NewOutput& file, const std::string& contents) {
  const auto size = static_cast<double>(file_size(file.fd()));
  return text("Wrote {} ({}): {}.", file.path(),
              size < 1e6 ? text("{:.1f} kB", size / 1e3) : text("{:.1f} MB", size / 1e6), contents);
}

}  // namespace

RecordingFile::RecordingFile(RecordingOptions options, std::unique_ptr<NewOutput> file)
    : options_(std::move(options)),
      file_(std::move(file)),
      recent_(*file_, options_.flight),
      output_(file_->fd().get(), options_.flight.is_on() ? std::function<int(std::string_view)>(
                                                               std::bind_front(&RecentFile::append, &recent_))
                                                         : nullptr) {}

Ending RecordingFile::save(trace::Nanos end, const std::vector<trace::Diagnostic>& standing, NewOutput& to) {
  output_.flush();
  const trace::Interval window = {recent_.start(end), end};
  const uint64_t events = write_snapshot(*file_, window, standing, to);
  to.keep();
  return {
      to.path(),
      {},
      wrote(to, text("{} from the last {}", count_of(events, "event"), readable_time(end - window.start)))};
}

Ending RecordingFile::close(trace::Nanos end, const std::string& contents,
                            const std::vector<trace::Diagnostic>& standing) {
  const std::string& path = file_->path();
  const int code = output_.flush();
  const auto failure = [&path](std::string why) { return Ending{path, {}, std::move(why), false}; };
  if (output_.is_unlinked()) {
    return failure(text(
        "{} was removed or replaced during the recording, which is lost. Give each run a name of its own.",
        path));
  }
  if (code != 0) {
    return failure(
        text("cannot write {}: {}. Recording has stopped, and the program is not affected. The file "
             "opens, with what came before. Free some space, or choose another place with -o.",
             path, errno_text(code)));
  }
  if (!options_.flight.is_on()) return {path, {}, wrote(*file_, contents)};
  try {
    NewOutput trimmed(NewOutput::InPlaceOf{path});
    return save(end, standing, trimmed);
  } catch (const Error& error) {
    return failure(text("{} The file opens as it is, with more than was to be kept.", error.what()));
  }
}

}  // namespace timeloom::record
