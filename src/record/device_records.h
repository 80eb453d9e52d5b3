#pragma once

#include "base/bytes.h"
#include "wire/records.h"

namespace timeloom::record {

// Gives `take` the one of these records that the head names, from the words after it. False if it is none.
template <class... Records, class Take>
bool take_one_of(wire::Head head, const uint64_t* words, const Take& take) {
  const auto take_as = [&]<class Record>(const Record*) {
    static_assert(sizeof(Record) % 8 == 0);
    const bool matches = head.aux() == Record::id && head.count() == wire::words_of<Record>;
    if (matches) take(load<Record>(words));
    return matches;
  };
  return (take_as(static_cast<const Records*>(nullptr)) || ...);
}

}  // namespace timeloom::record
