#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint values[]; };

void main() {
  uint value = values[gl_GlobalInvocationID.x] + gl_GlobalInvocationID.x;
  for (int i = 0; i < 64; ++i) value = value * 1664525u + 1013904223u;
  values[gl_GlobalInvocationID.x] = value;
}
