#include "probe/dx12/markers.h"

namespace timeloom::dx12 {
namespace {

uint32_t unit_at(const void* text, size_t unit_size, size_t place) {
  uint32_t unit = 0;
  std::memcpy(&unit, static_cast<const char*>(text) + place * unit_size, unit_size);
  return unit;
}

void append_character(portable::List<char>& out, uint32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out.add(static_cast<char>(more == 0 ? code : 0xff80 >> more | (code >> 6 * more & 0x1fU >> (more - 1))));
  for (int i = more; i-- > 0;) out.add(static_cast<char>(0x80 | (code >> 6 * i & 0x3f)));
}

}  // namespace

void append_as_utf8(portable::List<char>& out, const void* text, size_t unit_size, size_t count) {
  for (size_t i = 0; text != nullptr && i < count && unit_at(text, unit_size, i) != 0; ++i) {
    uint32_t code = unit_at(text, unit_size, i);
    if (code >> 10 == 0x36 && i + 1 < count && unit_at(text, unit_size, i + 1) >> 10 == 0x37) {
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(text, unit_size, ++i) & 0x3ff));
    }
    unit_size == 1 ? void(out.add(static_cast<char>(code))) : append_character(out, code);
  }
  out.add('\0') ? void(out.take_last()) : out.clear();
}

portable::Label read_marker(wire::portable::Mark::Kind kind, uint32_t format, const void* data, size_t size,
                            size_t wide_size, portable::List<char>& storage) {
  // The last is that of PIX: a word each for the event, its colour and its text's layout, and then the text.
  enum : uint32_t { wide, narrow, of_pix };
  std::array<uint64_t, 3> head{};
  size_t unit_size = format == wide ? wide_size : 1;
  if (data != nullptr && format == of_pix && size >= sizeof head) {
    std::memcpy(head.data(), data, sizeof head);
    data = static_cast<const char*>(data) + sizeof head;
    size -= sizeof head;
    unit_size = (head[2] >> 54 & 1) != 0 ? 1 : wide_size;
  } else if (format > narrow) {
    size = 0;
  }
  append_as_utf8(storage, data, unit_size, size / unit_size);
  // A colour with no alpha is a number in PIX's own palette.
  const auto color = static_cast<uint32_t>(head[1]);
  return {portable::Api::dx12, kind, storage.empty() ? "(marker)" : portable::view_of(storage),
          color >> 24 != 0 ? color : 0};
}

}  // namespace timeloom::dx12
