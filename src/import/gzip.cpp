#include "import/gzip.h"

#include <unistd.h>
#include <zlib.h>

#include <memory>

namespace timeloom::import {

bool is_gzip(std::string_view start) { return start.starts_with("\x1f\x8b"); }

bool gunzip(const Fd& compressed, const Fd& out) {
  lseek(compressed.get(), 0, SEEK_SET);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(dup(compressed.get()), "rb"), gzclose);
  if (!file) return false;
  std::string buffer(size_t{1} << 18, '\0');
  for (int size = 0; (size = gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size()))) > 0;) {
    write_scratch(out, {buffer.data(), static_cast<size_t>(size)});
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  return status == Z_OK;
}

}  // namespace timeloom::import
