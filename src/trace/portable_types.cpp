#include "trace/portable_types.h"

namespace timeloom::trace {
namespace {

Type queued_type(std::string source, const char* name, const char* own_role, std::vector<Column> more) {
  more.insert(more.begin(), {link_column("correlation", link_kind::launch, LinkEnd::effect),
                             link_column("signal", link_kind::event, LinkEnd::cause),
                             link_column("awaited", link_kind::event, LinkEnd::effect)});
  Type type = {std::move(source), name, Shape::span, {}, std::move(more)};
  if (own_role != nullptr) type.roles = {own_role};
  return type;
}

std::vector<Column> counts() { return {{"draws"}, {"dispatches"}, {"transfers"}}; }
Column bytes() { return {"bytes", ColumnKind::natural, "B"}; }

}  // namespace

Type object_call_type(std::string source, std::vector<std::string> roles, std::vector<Column> more) {
  Type type = api_call_type(std::move(source), false, false);
  type.roles.insert(type.roles.end(), roles.begin(), roles.end());
  type.columns.push_back({"object", ColumnKind::string});
  type.columns.insert(type.columns.end(), more.begin(), more.end());
  return type;
}

Type submission_type(std::string source) {
  return queued_type(std::move(source), "submission", nullptr, {{"command_buffers"}});
}

Type commands_type(std::string source) {
  return queued_type(std::move(source), "commands", role::kernel, counts());
}

Type secondary_commands_type(std::string source) {
  return queued_type(std::move(source), "secondary commands", nullptr, counts());
}

Type queued_kernel_type(std::string source) {
  return queued_type(std::move(source), "kernel", role::kernel,
                     {{"grid_x"},
                      {"grid_y"},
                      {"grid_z"},
                      {"block_x"},
                      {"block_y"},
                      {"block_z"},
                      {"global_x"},
                      {"global_y"},
                      {"global_z"}});
}

Type queued_copy_type(std::string source) {
  return queued_type(
      std::move(source), "copy", role::copy,
      {bytes(), {"source_memory", ColumnKind::string}, {"destination_memory", ColumnKind::string}});
}

Type queued_fill_type(std::string source) {
  return queued_type(std::move(source), "fill", role::fill, {bytes()});
}

Type queued_marker_type(std::string source) {
  return queued_type(std::move(source), "marker", role::wait, {});
}

Type device_label_type(const Domain& domain, bool is_instant) {
  Type type = {domain.source,
               is_instant ? "mark on the device" : "range on the device",
               is_instant ? Shape::instant : Shape::span,
               {is_instant ? role::mark : role::device_range},
               {{"color"}, {"depth"}}};
  type.attributes.set("domain", domain.name);
  return type;
}

Type frame_type(std::string source) {
  return {std::move(source),
          "frame",
          Shape::span,
          {role::frame},
          {{"number"}, {"surface"}, {"thread", ColumnKind::track}, {"present"}}};
}

bool has_device_labels(std::string_view source) {
  return source == "vulkan" || source == "opengl" || source == "dx12";
}

}  // namespace timeloom::trace
