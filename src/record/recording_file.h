// The file of one recording, from its creation to the verdict on it.
#pragma once

#include "record/ending.h"
#include "record/flight/recent_file.h"
#include "record/output_file.h"

namespace timeloom::record {

class RecordingFile {
 public:
  RecordingFile(RecordingOptions options, std::unique_ptr<NewOutput> file);

  const RecordingOptions& options() const { return options_; }
  NewOutput& file() { return *file_; }
  OutputFile& output() { return output_; }

  // For these two, all up to `end` must have been appended. That time is the file's own. They are slow, and
  // any thread may call them.
  Ending close(trace::Nanos end, const std::string& contents, const std::vector<trace::Diagnostic>& standing);
  // Of a flight recorder. Throws Error.
  Ending save(trace::Nanos end, const std::vector<trace::Diagnostic>& standing, NewOutput& to);

 private:
  RecordingOptions options_;
  std::unique_ptr<NewOutput> file_;
  RecentFile recent_;
  OutputFile output_;
};

}  // namespace timeloom::record
