// What commands and sessions say to each other. Each message is a set of named fields, so the two may be of
// different versions: a server outlives an upgrade.
//
// A request has `do`. The session first says that it has `taken` it, and then answers, with `error` if it
// refuses. A `start` that `waits` gets a second answer when the recording ends.
#pragma once

#include "base/file.h"
#include "record/ending.h"
#include "record/options.h"

namespace timeloom::record {

using Fields = trace::Attributes;

std::string encode_fields(const Fields& fields);
// Empty for bytes that make no sense.
Fields decode_fields(std::string_view bytes);

// It never waits. False if the other side has gone.
bool send_fields(const Fd& connection, const Fields& fields);
// Nothing if there is none yet, and no fields once the other side has gone.
std::optional<Fields> receive_fields(const Fd& connection);

Fields fields_of(const RecordingOptions& options);
RecordingOptions recording_options_in(const Fields& fields);
Fields fields_of(const Ending& ending);
Ending ending_in(const Fields& fields);

}  // namespace timeloom::record
