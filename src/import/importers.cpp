#include "import/importers.h"

#include <array>

#include "import/database.h"
#include "import/nsys/importer.h"

namespace timeloom::import {

std::span<const Importer> importers() {
  static constexpr auto all = std::to_array<Importer>({
      {"SQLite exports of Nsight Systems", is_database, nsys::convert},
  });
  return all;
}

}  // namespace timeloom::import
