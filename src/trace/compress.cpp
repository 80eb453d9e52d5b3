#include "trace/compress.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/format.h"

namespace timeloom::trace {
namespace {

size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) throw Error(text("zstd: {}", ZSTD_getErrorName(result)));
  return result;
}

}  // namespace

void compress(std::string_view bytes, std::string& out, size_t stretch, int level) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  if (stretch == 0) stretch = std::max<size_t>(bytes.size(), 1);
  checked(ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_only));
  checked(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level));
  checked(ZSTD_CCtx_setPledgedSrcSize(context.get(), bytes.size()));
  const size_t start = out.size();
  out.resize(start + ZSTD_compressBound(bytes.size()) + 16 * (bytes.size() / stretch + 1));
  ZSTD_outBuffer output = {out.data(), out.size(), start};
  do {
    const std::string_view part = bytes.substr(0, stretch);
    ZSTD_inBuffer input = {part.data(), part.size(), 0};
    bytes.remove_prefix(input.size);
    const ZSTD_EndDirective mode = bytes.empty() ? ZSTD_e_end : ZSTD_e_flush;
    if (checked(ZSTD_compressStream2(context.get(), &output, &input, mode)) != 0) {
      throw Error("zstd: the output is larger than its bound");
    }
  } while (!bytes.empty());
  out.resize(output.pos);
}

void decompress(std::string_view frame, size_t limit, std::string& out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  // The values for "unknown" and "error" are over any limit.
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > limit) throw Error("compressed data is damaged or over the size limit");
  out.resize(size);
  out.resize(checked(ZSTD_decompressDCtx(context.get(), out.data(), size, frame.data(), frame.size())));
}

}  // namespace timeloom::trace
