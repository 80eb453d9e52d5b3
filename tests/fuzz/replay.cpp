// Stands in for libFuzzer's main(): it runs each file once.
#include <cstdint>

#include "base/file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);  // NOLINT(*-identifier-naming)

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    const std::optional<std::string> bytes = timeloom::read_file(words[i]);
    if (!bytes) return 2;
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes->data()), bytes->size());
  }
}
