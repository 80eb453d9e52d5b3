// The payload of a definitions block: facts about the run, types, tracks and clock pairs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trace/model.h"

namespace timeloom::trace {

void put_run(std::string& out, const Attributes& run);
void put_type(std::string& out, TypeId id, const Type& type);
void put_track(std::string& out, TrackId id, const Track& track);
void put_clock_pair(std::string& out, TrackId clock, ClockPair pair);

// Ids are those of the file.
struct Definitions {
  std::optional<Attributes> run;
  std::vector<std::pair<TypeId, Type>> types;
  std::vector<std::pair<TrackId, Track>> tracks;
  std::vector<std::pair<TrackId, ClockPair>> clock_pairs;
  // Records, shapes and column kinds that this version does not know.
  size_t unknown = 0;
};

Definitions read_definitions(std::string_view payload);

}  // namespace timeloom::trace
