#include "record/silence.h"

#include "base/format.h"
#include "base/text.h"
#include "record/sources.h"

namespace timeloom::record {

void report_missing_sources(Recording& recording) {
  const Options& options = recording.options;
  for (const trace::Diagnostic& note : options.notes) recording.report_now(note);
  for (const Source& source : all_sources()) {
    if (!options.traces(source.name) || options.implies(source.name) || is_installed(source)) continue;
    // One of the default set that a build may lack is mentioned only if the program turns out to use it.
    if (!options.names(source.name) && (source.library == nullptr || source.fallback != nullptr)) continue;
    recording.report_now({"source_unavailable",
                          text("{} is not recorded: {}", source.name, why_not_installed(source)),
                          source.name});
  }
}

void report_unseen_triggers(Recording& recording, bool says_at_once) {
  for (std::string& doubt : recording.triggers.take_doubts()) {
    const trace::Nanos now = recording.clock.now();
    const trace::Diagnostic diagnostic = {
        .name = "trigger_unseen", .message = std::move(doubt), .time = {now, now}};
    recording.report(diagnostic);
    if (says_at_once) say(diagnostic);
  }
}

void report_silence(Recording& recording, trace::Nanos end) {
  report_unseen_triggers(recording, false);
  const Options& options = recording.options;
  const CaptureOptions& capture = recording.capture.options();
  if (recording.capture.overlapping({0, end}).empty()) {
    std::string reason = text("the {} after {}, within the delay. Shorten --delay.",
                              recording.zero == 0 ? "program ended" : "recording stopped",
                              readable_time(end - recording.zero));
    if (recording.capture.was_triggered()) {
      reason = text("the range \"{}\" began only during the delay. Shorten --delay.",
                    capture.trigger == CaptureOptions::Trigger::nvtx ? capture.range : "cudaProfilerStart");
    } else if (capture.trigger == CaptureOptions::Trigger::cuda_profiler_api && end > capture.delay) {
      reason =
          "no call of cudaProfilerStart was seen. In PyTorch that is torch.cuda.profiler.start(). "
          "`timeloom status` says whether CUDA can be traced here.";
    } else if (capture.trigger == CaptureOptions::Trigger::nvtx && end > capture.delay) {
      const std::string where =
          capture.domain.empty() ? "the default domain" : "the domain " + capture.domain;
      reason = text(
          "the program never began a range named \"{}\" in {}. Check --nvtx-capture: it takes NAME@DOMAIN, "
          "and NAME@* matches any domain.",
          capture.range, capture.domain == "*" ? "any domain" : where);
    }
    return recording.report({"capture_never_started", "Nothing was captured: " + reason, trace::all_sources});
  }
  const auto& counts = recording.writer.event_counts();
  if (options.cpu.wants_pytorch() && !counts.contains("pytorch")) {
    recording.report({"source_silent",
                      "No ranges of PyTorch were recorded. The program never used it, or its Python ignores "
                      "PYTHONPATH, as with -I, -E or -S.",
                      "nvtx", false});
  }
  // The range that starts a capture may be a label of another source.
  const bool is_by_range =
      capture.trigger == CaptureOptions::Trigger::nvtx && recording.capture.was_triggered();
  for (const std::string& name : options.sources) {
    const Source* source = find_source(name);
    const bool is_expected = options.names(name) || (name == "nvtx" && !options.domains_are_excluded);
    if (!is_expected || source == nullptr || source->why_silent == nullptr) continue;
    const bool has_ranges = counts.contains("annotate") || counts.contains("roctx") || is_by_range;
    if (counts.contains(name) || (name == "nvtx" && has_ranges)) continue;
    if (std::ranges::count(recording.diagnostics, name, &trace::Diagnostic::affects) > 0) continue;
    recording.report(
        {"source_silent", text("No {} events were recorded. {}", name, source->why_silent()), name, false});
  }
}

}  // namespace timeloom::record
