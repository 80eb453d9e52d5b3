// What each function of OpenGL, GLX and EGL means to us. That goes by its name, so a new one needs no entry.
#pragma once

#include <cstdint>
#include <string_view>

#include "wire/portable.h"

namespace timeloom::opengl {

enum class Kind : uint8_t {
  plain,
  draw,
  dispatch,
  transfer,
  call_list,
  begin_primitive,
  end_primitive,
  begin_list,
  end_list,
  flush,
  // It waits for the work before it.
  finish,
  swap,
  build,
  get_error,
  push_group,
  pop_group,
  insert_marker,
  insert_message,
  create_fence,
  wait_on_host,
  wait_on_device,
  delete_fence,
  use_query,
  is_query,
  delete_queries,
  get_function,
  create_context,
  make_current,
  release_context,
  destroy_context,
};

constexpr bool waits(Kind kind) {
  return kind == Kind::finish || kind == Kind::swap || kind == Kind::wait_on_host;
}

struct Meaning {
  Kind kind = Kind::plain;
  // The place of the argument that matters. For a group, that is the length of its name, which comes next.
  uint8_t argument = 0;
  bool is_of_egl = false;
  uint8_t unused = 0;
};

bool is_of_opengl(std::string_view name);
Meaning meaning_of(std::string_view name);
wire::CallType type_of(Kind kind);

}  // namespace timeloom::opengl
