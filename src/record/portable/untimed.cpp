#include "record/portable/untimed.h"

#include "base/format.h"

namespace timeloom::record {
namespace {

using wire::portable::Api;
using wire::portable::Reason;

const char* unsupported_by(Api api) {
  switch (api) {
    case Api::opengl:
      return "The program took the name of one of our queries without asking OpenGL for it.";
    case Api::opencl:
      return "They are those of an extension, whose calls are recorded all the same.";
    default:
      return "They are protected, are for a device group or a queue that only transfers, have a render pass "
             "that goes on in another, or ran on two queues at once.";
  }
}

}  // namespace

trace::Diagnostic describe(Api api, Reason reason) {
  constexpr std::array nouns = {"Vulkan command buffers", "Batches of OpenGL commands",
                                "Direct3D 12 command lists", "OpenCL commands"};
  const auto place = static_cast<size_t>(api);
  const char* title = wire::portable::titles[place];
  const auto make = [&](const char* name, std::string_view advice, bool is_warning = true) {
    return trace::Diagnostic{name, text("{} with no GPU time: {{count}}. {}", nouns[place], advice),
                             wire::portable::sources[place], is_warning};
  };
  switch (reason) {
    case Reason::no_timestamps:
      return make("no_timestamps", "The driver has no timestamps for their queue. Their calls are recorded.");
    case Reason::unsupported:
      return make("work_not_timed", unsupported_by(api));
    case Reason::failed:
      return make("work_failed", "They failed, or the device was lost.");
    case Reason::destroyed:
      return make("work_abandoned",
                  "They had not finished when the program destroyed them, their context or their device.",
                  false);
    case Reason::no_room:
      return make("work_over_limit",
                  "Memory ran out, or far too many of them or of their labels were unfinished at once.");
    case Reason::in_flight:
      return {"work_in_flight",
              text("{} launches with no GPU time: {{count}}. The program or the recording ended before they "
                   "were seen to finish. A wait for the device before the end keeps them.",
                   title),
              wire::portable::sources[place], false};
    case Reason::implausible:
      return {
          "work_implausible",
          text(
              "{} launches with no GPU time: {{count}}. The driver gave times at which they cannot have run.",
              title),
          wire::portable::sources[place]};
    default:
      return {"labels_not_timed",
              text("{} labels and secondary command buffers with no GPU time: {{count}}. No timestamp is "
                   "allowed where they lie: a render pass has several views or takes only secondary command "
                   "buffers, or one of those is for simultaneous use.",
                   title),
              wire::portable::sources[place], false};
  }
}

trace::Diagnostic uncalibrated_clock(Api api) {
  return {"clock_not_calibrated",
          text("{} devices whose clock could not be read beside the host's: {{count}}. Their work has its "
               "true length, but is known only to lie between its launch and the call that found it over.",
               wire::portable::titles[static_cast<size_t>(api)]),
          "", false};
}

}  // namespace timeloom::record
