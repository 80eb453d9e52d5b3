#include "trace/bin_coder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/hot_loop.h"
#include "base/log_cells.h"

namespace timeloom::trace {
namespace {

// Cells are the finest bins.
using log_cells::cell_of;

constexpr size_t max_bins = 256;
constexpr uint32_t precision = 12;
constexpr uint32_t frequency_total = 1U << precision;
constexpr uint32_t state_floor = 1U << 16;
// Independent rANS states, so that the processor works on several values at once.
constexpr size_t lanes = 4;
// The most bits that one unaligned 64-bit access holds at any bit position.
constexpr uint32_t max_offset_bits = 56;

uint32_t offset_bits(uint32_t first_cell, uint32_t cells) {
  return log_cells::width_bits(first_cell) + static_cast<uint32_t>(std::countr_zero(cells));
}

// Kept between calls, as is other scratch memory here: fresh pages would cost as much as the coding.
thread_local std::vector<uint16_t> cells_of_values;

struct Symbol {
  uint64_t start;
  uint64_t mask;
  uint32_t bits;
  uint32_t frequency;
  uint32_t cumulative;
  // 2^44 / frequency, rounded up. It divides every state that the encoder can have exactly.
  uint64_t reciprocal;
};

// Neighbours are often in one cell, and counting them apart keeps each count from waiting for the last.
TIMELOOM_HOT_LOOP void count_cells(std::span<const uint64_t> values, uint16_t* cells, uint32_t* counts) {
  std::array<std::array<uint32_t, 2>, log_cells::count> halves{};
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t cell = cell_of(values[i]);
    cells[i] = static_cast<uint16_t>(cell);
    ++halves[cell][i % 2];
  }
  for (size_t cell = 0; cell < halves.size(); ++cell) counts[cell] = halves[cell][0] + halves[cell][1];
}

class BitWriter {
 public:
  explicit BitWriter(char* out) : out_(out) {}

  void put(uint64_t value, uint32_t bits) {
    if (bits > max_offset_bits) [[unlikely]] {
      put_short(value & UINT32_MAX, 32);
      put_short(value >> 32, bits - 32);
    } else {
      put_short(value, bits);
    }
  }

  char* end() const { return out_ + (used_ > 0 ? 1 : 0); }

 private:
  void put_short(uint64_t value, uint32_t bits) {
    pending_ |= value << used_;
    used_ += bits;
    std::memcpy(out_, &pending_, sizeof pending_);
    out_ += used_ / 8;
    pending_ >>= used_ & ~7U;
    used_ &= 7;
  }

  char* out_;
  uint64_t pending_ = 0;
  uint32_t used_ = 0;
};

using SymbolOfCell = std::array<const Symbol*, log_cells::count>;

TIMELOOM_HOT_LOOP char* write_offsets(std::span<const uint64_t> values, const uint16_t* cells,
                                      const SymbolOfCell& symbols, bool are_rare, char* out) {
  BitWriter offsets(out);
  if (are_rare) {
    // A narrow column has a bin for each value, and only its outliers have an offset.
    for (size_t i = 0; i < values.size(); ++i) {
      const Symbol& symbol = *symbols[cells[i]];
      if (symbol.bits != 0) [[unlikely]] {
        offsets.put(values[i] & symbol.mask, symbol.bits);
      }
    }
    return offsets.end();
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const Symbol& symbol = *symbols[cells[i]];
    offsets.put(values[i] & symbol.mask, symbol.bits);
  }
  return offsets.end();
}

// rANS is last in, first out, so it runs backwards and returns the start of what it wrote before `end`.
TIMELOOM_HOT_LOOP char* encode_symbols(std::span<const uint16_t> cells, const SymbolOfCell& symbols,
                                       char* end) {
  std::array<uint32_t, lanes> states{};
  states.fill(state_floor);
  const auto step = [&end, &symbols](uint32_t state, uint16_t cell) {
    const Symbol symbol = *symbols[cell];
    const uint32_t spills = (state >> (32 - precision)) >= symbol.frequency ? 1 : 0;
    const auto word = static_cast<uint16_t>(state);
    std::memcpy(end - 2, &word, 2);
    end -= size_t{spills} * 2;
    state >>= spills * 16;
    const auto quotient = static_cast<uint32_t>(state * symbol.reciprocal >> 44);
    return state + symbol.cumulative + quotient * (frequency_total - symbol.frequency);
  };
  size_t i = cells.size();
  for (; i % lanes != 0; --i) states[(i - 1) % lanes] = step(states[(i - 1) % lanes], cells[i - 1]);
  auto [a, b, c, d] = states;
  for (; i > 0; i -= lanes) {
    d = step(d, cells[i - 1]);
    c = step(c, cells[i - 2]);
    b = step(b, cells[i - 3]);
    a = step(a, cells[i - 4]);
  }
  states = {a, b, c, d};
  std::memcpy(end - sizeof states, states.data(), sizeof states);
  return end - sizeof states;
}

std::vector<Symbol> read_symbols(ByteReader& in) {
  std::vector<Symbol> symbols(in.varint_up_to(max_bins));
  uint64_t next = 0;
  uint32_t total = 0;
  for (Symbol& symbol : symbols) {
    symbol.start = next + in.varint();
    symbol.bits = static_cast<uint32_t>(in.varint_up_to(63));
    symbol.mask = (uint64_t{1} << symbol.bits) - 1;
    symbol.frequency = static_cast<uint32_t>(in.varint_up_to(frequency_total));
    symbol.cumulative = total;
    total += symbol.frequency;
    next = symbol.start + symbol.mask + 1;
  }
  if (total != frequency_total) throw Error("the frequencies of a column's bins do not add up");
  return symbols;
}

// Fills `indexes`, whose size is a multiple of the lane count. `words` may be read 8 bytes past `end`.
TIMELOOM_HOT_LOOP bool decode_symbols(const char* words, const char* end, const std::vector<Symbol>& symbols,
                                      std::span<uint8_t> indexes) {
  // For each slot: frequency - 1, the slot's place within its symbol, and the symbol.
  std::array<uint32_t, frequency_total> slots;  // NOLINT(*-member-init): the frequencies cover all of it
  for (uint32_t index = 0; index < symbols.size(); ++index) {
    const Symbol& symbol = symbols[index];
    for (uint32_t i = 0; i < symbol.frequency; ++i) {
      slots[symbol.cumulative + i] = (symbol.frequency - 1) << 20 | i << 8 | index;
    }
  }
  auto [a, b, c, d] = load<std::array<uint32_t, lanes>>(words);
  words += 4 * lanes;
  const auto step = [&words, &slots](uint32_t state, uint8_t& index) {
    const uint32_t slot = slots[state % frequency_total];
    index = static_cast<uint8_t>(slot);
    state = ((slot >> 20) + 1) * (state >> precision) + (slot >> 8) % frequency_total;
    const uint32_t refills = state < state_floor ? 1 : 0;
    state = state << (refills * 16) | (load<uint16_t>(words) & (0 - refills));
    words += size_t{refills} * 2;
    return state;
  };
  for (size_t i = 0; i < indexes.size(); i += lanes) {
    if (words > end) return false;
    a = step(a, indexes[i]);
    b = step(b, indexes[i + 1]);
    c = step(c, indexes[i + 2]);
    d = step(d, indexes[i + 3]);
  }
  return true;
}

TIMELOOM_HOT_LOOP bool add_offsets(const char* offsets, size_t available_bits, const Symbol* symbols,
                                   const uint8_t* indexes, std::span<uint64_t> values) {
  const auto bits_at = [offsets](size_t at) { return load<uint64_t>(offsets + at / 8) >> (at % 8); };
  size_t position = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const Symbol& symbol = symbols[indexes[i]];
    uint64_t offset = bits_at(position);
    if (symbol.bits > max_offset_bits) [[unlikely]] {
      offset = (offset & UINT32_MAX) | bits_at(position + 32) << 32;
    }
    position += symbol.bits;
    if (position > available_bits) return false;
    values[i] = symbol.start + (offset & symbol.mask);
  }
  return true;
}

}  // namespace

BinEncoder::BinEncoder(std::span<const uint64_t> values) : values_(values), below_(log_cells::count + 1) {
  cells_of_values.resize(std::max(cells_of_values.size(), values.size()));
  count_cells(values, cells_of_values.data(), &below_[1]);
  std::partial_sum(below_.begin(), below_.end(), below_.begin());
  // A bin takes about three bytes to describe. Pretend more until few enough are left.
  for (uint32_t bin_cost = 24; bins_.empty() || bins_.size() > max_bins; bin_cost *= 2) {
    bins_.clear();
    bits_ = 32 * lanes + choose(0, 2 * log_cells::per_octave, bin_cost);
    for (uint32_t first = 2 * log_cells::per_octave; first < log_cells::count;
         first += log_cells::per_octave) {
      bits_ += choose(first, log_cells::per_octave, bin_cost);
    }
  }
}

double BinEncoder::choose(uint32_t first_cell, uint32_t cells, double bin_cost) {
  const uint32_t count = below_[first_cell + cells] - below_[first_cell];
  if (count == 0) return 0;
  const double bits_each = std::log2(static_cast<double>(values_.size()) / count);
  const double whole = bin_cost + count * (bits_each + offset_bits(first_cell, cells));
  const size_t before = bins_.size();
  if (cells > 1) {
    const double lower = choose(first_cell, cells / 2, bin_cost);
    const double halves = lower + choose(first_cell + cells / 2, cells / 2, bin_cost);
    if (halves < whole) return halves;
  }
  bins_.resize(before);
  bins_.push_back({first_cell, cells, count});
  return whole;
}

std::vector<uint32_t> BinEncoder::frequencies() const {
  std::vector<uint32_t> scaled;
  uint32_t total = 0;
  for (const Bin& bin : bins_) {
    const uint64_t rounded = (uint64_t{bin.count} * frequency_total + values_.size() / 2) / values_.size();
    scaled.push_back(std::max(static_cast<uint32_t>(rounded), 1U));
    total += scaled.back();
  }
  // The commonest bins feel the rounding least.
  for (; total > frequency_total; --total) --*std::ranges::max_element(scaled);
  *std::ranges::max_element(scaled) += frequency_total - total;
  return scaled;
}

void BinEncoder::encode(std::string& out) const {
  const std::vector<uint32_t> scaled = frequencies();
  std::array<Symbol, max_bins> symbols{};
  SymbolOfCell symbol_of_cell;  // NOLINT(*-member-init): only cells that are in a bin are read
  put_varint(out, bins_.size());
  uint64_t next = 0;
  uint32_t total = 0;
  size_t total_bits = 0;
  size_t with_offset = 0;
  for (size_t i = 0; i < bins_.size(); ++i) {
    const Bin& bin = bins_[i];
    const uint32_t bits = offset_bits(bin.first_cell, bin.cells);
    symbols[i] = {log_cells::start_of(bin.first_cell),      (uint64_t{1} << bits) - 1, bits, scaled[i], total,
                  ((uint64_t{1} << 44) - 1) / scaled[i] + 1};
    std::fill_n(&symbol_of_cell[bin.first_cell], bin.cells, &symbols[i]);
    put_varint(out, symbols[i].start - next);
    put_varint(out, bits);
    put_varint(out, scaled[i]);
    next = symbols[i].start + symbols[i].mask + 1;
    total += scaled[i];
    total_bits += size_t{bits} * bin.count;
    with_offset += bits > 0 ? bin.count : 0;
  }

  thread_local std::vector<char> scratch;
  const size_t words_size = 2 * values_.size() + 4 * lanes + 2;
  scratch.resize(std::max(scratch.size(), words_size + total_bits / 8 + 16));
  char* const middle = scratch.data() + words_size;
  put_string(out, {encode_symbols({cells_of_values.data(), values_.size()}, symbol_of_cell, middle), middle});
  out.append(middle, write_offsets(values_, cells_of_values.data(), symbol_of_cell,
                                   with_offset < values_.size() / 32, middle));
}

void decode_bins(ByteReader& in, std::span<uint64_t> values) {
  const std::vector<Symbol> symbols = read_symbols(in);
  const size_t words_size = in.count();
  if (words_size < 4 * lanes || words_size > in.rest().size()) throw Error("a column's bins end early");
  const size_t available_bits = (in.rest().size() - words_size) * 8;

  // A padded copy lets the loops read whole words without a check for each.
  thread_local std::string padded;
  thread_local std::vector<uint8_t> index_buffer;
  padded.assign(in.rest()).append(24, '\0');
  index_buffer.resize((values.size() + lanes - 1) / lanes * lanes);
  const char* const offsets = padded.data() + words_size;
  if (!decode_symbols(padded.data(), offsets, symbols, index_buffer) ||
      !add_offsets(offsets, available_bits, symbols.data(), index_buffer.data(), values)) {
    throw Error("a column ends early");
  }
}

}  // namespace timeloom::trace
