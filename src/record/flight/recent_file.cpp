#include "record/flight/recent_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/bytes.h"

namespace timeloom::record {
namespace {

using trace::BlockKind;
using trace::Nanos;

constexpr int segments_kept = 8;

}  // namespace

trace::WriterLimits flight_limits(const FlightOptions& options) {
  trace::WriterLimits limits = {.repeats_tracks = true};
  if (options.bytes == 0) return limits;
  limits.segment_bytes = std::min<size_t>(limits.segment_bytes, options.bytes / segments_kept);
  // Events count towards the size only once they are encoded.
  limits.segment_events = std::min(limits.segment_events, limits.segment_bytes / 4);
  return limits;
}

Nanos longest_flight_segment(const FlightOptions& options) {
  return options.time != 0 ? options.time / segments_kept : trace::time_limit;
}

Nanos RecentFile::start(Nanos now) const {
  return std::clamp<Nanos>(time_ != 0 ? now - time_ : 0, std::min<Nanos>(forgotten_until_, now), now);
}

int RecentFile::append(std::string_view bytes) {
  if (size_ != 0) {
    const auto header = load<trace::BlockHeader>(bytes.data());
    if (header.kind >= BlockKind::summary) return 0;
    if (kept_.empty() || kept_.back().number != header.segment) {
      if (const int code = forget_old_segments()) return code;
      kept_.push_back({header.segment, size_, kept_.empty() ? 0 : kept_.back().end});
    }
    if (header.kind == BlockKind::checkpoint) kept_.back().end = header.time.end;
  }
  size_ += bytes.size();
  return write_all(file_.fd().get(), bytes);
}

int RecentFile::forget_old_segments() {
  const auto is_old = [this](const Segment& segment) {
    return time_ != 0 ? segment.end < kept_.back().end - time_
                      : size_ - segment.offset > bytes_ - bytes_ / segments_kept;
  };
  for (; kept_.size() > 1 && is_old(kept_.front()); kept_.pop_front()) forgotten_until_ = kept_.front().end;
  if (kept_.empty()) return 0;
  const uint64_t old = kept_.front().offset - trace::signature_size;
  if (old < size_ - kept_.front().offset) return 0;
  if (const int code = copy_from(kept_.front().offset)) return code;
  for (Segment& segment : kept_) segment.offset -= old;
  size_ -= old;
  return 0;
}

int RecentFile::copy_from(uint64_t offset) {
  // Whatever has the name now is not ours to replace.
  if (!file_.has_its_name()) return ENOENT;
  const std::string path = hidden_path_beside(file_.path());
  const Fd next(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!next) return errno;
  int code = write_all(next.get(), trace::file_signature());
  for (std::string piece; code == 0 && offset < size_; offset += piece.size()) {
    piece.resize(std::min<uint64_t>(size_ - offset, 1 << 20));
    const bool is_whole = read_at(file_.fd(), offset, piece.data(), piece.size()) == piece.size();
    code = is_whole ? write_all(next.get(), piece) : EIO;
  }
  if (code == 0 && (rename(path.c_str(), file_.path().c_str()) != 0 ||
                    dup3(next.get(), file_.fd().get(), O_CLOEXEC) < 0)) {
    code = errno;
  }
  if (code != 0) unlink(path.c_str());
  return code;
}

}  // namespace timeloom::record
