#include "import/source.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <span>

#include "base/bytes.h"
#include "base/console.h"
#include "base/format.h"
#include "base/text.h"
#include "base/utf8.h"

namespace timeloom::import {

class Source::Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Takes from the start of both. False at damage.
  virtual bool decode(std::string_view& in, std::span<char>& out) = 0;
  bool is_between_frames = false;
};

namespace {

bool is_gzip(std::string_view start) { return start.starts_with("\x1f\x8b"); }

bool is_zstd(std::string_view start) {
  const uint32_t magic = start.size() < 4 ? 0 : load<uint32_t>(start.data());
  return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

class Gzip : public Source::Decoder {
 public:
  Gzip() {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  bool decode(std::string_view& in, std::span<char>& out) override {
    // A file may be padded with zeros, or have more members.
    while (is_between_frames && in.starts_with('\0')) in.remove_prefix(1);
    if (is_between_frames && in.empty()) return true;
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    in.remove_prefix(in.size() - stream_.avail_in);
    out = out.last(stream_.avail_out);
    is_between_frames = status == Z_STREAM_END;
    if (is_between_frames) inflateReset(&stream_);
    return status == Z_OK || status == Z_BUF_ERROR || status == Z_STREAM_END;
  }

 private:
  z_stream stream_{};
};

class Zstd : public Source::Decoder {
 public:
  Zstd() : context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    // What `zstd --long=31` writes. Memory is touched only as far as the content goes.
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, 31);
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

  bool decode(std::string_view& in, std::span<char>& out) override {
    if (is_between_frames && in.empty()) return true;
    ZSTD_inBuffer from = {in.data(), in.size(), 0};
    ZSTD_outBuffer to = {out.data(), out.size(), 0};
    const size_t result = ZSTD_decompressStream(context_, &to, &from);
    in.remove_prefix(from.pos);
    out = out.subspan(to.pos);
    is_between_frames = result == 0;
    return ZSTD_isError(result) == 0;
  }

 private:
  ZSTD_DCtx* context_;
};

}  // namespace

bool is_compressed(std::string_view start) { return is_gzip(start) || is_zstd(start); }

Fd open_input(const std::string& path) {
  Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (fd) return fd;
  const char* advice = errno == ENOENT   ? "Check the path."
                       : errno == EMFILE ? "Raise `ulimit -n`."
                                         : "Check its permissions.";
  throw Error(text("cannot open {}: {}. {}", path, errno_text(errno), advice));
}

TemporaryCopy::~TemporaryCopy() { unlink(path_.c_str()); }

Source::Source(const Input& input, As as)
    : name_(input.name), fd_(open_input(input.path)), size_(file_size(fd_)) {
  std::string magic(4, '\0');
  magic.resize(read_at(fd_, 0, magic.data(), magic.size()));
  if (is_gzip(magic)) decoder_ = std::make_unique<Gzip>();
  if (is_zstd(magic)) decoder_ = std::make_unique<Zstd>();
  if (as == As::bytes) return;
  ready_ = read(3);
  if (ready_ == "\xef\xbb\xbf") ready_.clear();
  if (ready_.starts_with("\xff\xfe") || ready_.starts_with("\xfe\xff")) {
    low_byte_ = ready_[0] == '\xff' ? 0 : 1;
    units_ = std::exchange(ready_, {}).substr(2);
  }
}

Source::~Source() = default;

size_t Source::read_bytes(char* into, size_t most) {
  console::progress("Importing " + name_, taken_, size_);
  if (!decoder_) {
    const size_t size = read_at(fd_, taken_, into, most);
    taken_ += size;
    return size;
  }
  std::span<char> out(into, most);
  while (out.size() == most && !is_damaged_) {
    if (packed_rest_.empty()) {
      packed_.resize(size_t{64} << 10);
      packed_.resize(read_at(fd_, taken_, packed_.data(), packed_.size()));
      taken_ += packed_.size();
      packed_rest_ = packed_;
    }
    is_damaged_ = !decoder_->decode(packed_rest_, out);
    if (packed_.empty() && out.size() == most) {
      is_damaged_ |= !decoder_->is_between_frames;
      break;
    }
  }
  given_ += most - out.size();
  if (given_ > free_expansion + max_expansion * (taken_ - packed_rest_.size())) {
    throw Error(
        text("{} unpacks to over {} times its size, which no real trace does. If you trust it, unpack "
             "it first.",
             name_, max_expansion));
  }
  return most - out.size();
}

void Source::transcode_more() {
  const size_t low_byte = low_byte_.value_or(0);
  const auto unit = [&](size_t at) {
    return static_cast<uint32_t>(static_cast<uint8_t>(units_[at + low_byte]) |
                                 static_cast<uint8_t>(units_[at + 1 - low_byte]) << 8);
  };
  std::string piece(size_t{16} << 10, '\0');
  for (size_t size = 0; ready_.empty() && (size = read_bytes(piece.data(), piece.size())) > 0;) {
    units_.append(piece, 0, size);
    size_t at = 0;
    for (; at + 2 <= units_.size(); at += 2) {
      uint32_t code = unit(at);
      if (code >> 10 == 0x36 && at + 4 > units_.size()) break;
      if (code >> 10 == 0x36 && unit(at + 2) >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at += 2) & 0x3ff));
      }
      append_utf8(ready_, code);
    }
    units_.erase(0, at);
  }
}

size_t Source::read(char* into, size_t most) {
  if (ready_.empty() && !low_byte_) return read_bytes(into, most);
  if (ready_.empty()) transcode_more();
  const size_t size = ready_.copy(into, most);
  ready_.erase(0, size);
  return size;
}

std::string Source::read(size_t size) {
  std::string bytes;
  for (size_t more = 1; more > 0 && bytes.size() < size;) {
    const size_t before = bytes.size();
    bytes.resize(std::min(size, before + (size_t{256} << 10)));
    more = read(&bytes[before], bytes.size() - before);
    bytes.resize(before + more);
  }
  return bytes;
}

}  // namespace timeloom::import
