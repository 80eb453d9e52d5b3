#include "base/keyed_sorter.h"

#include <algorithm>
#include <deque>

#include "base/bytes.h"

namespace timeloom {
namespace {

// A piece is a series of pages, each with its length before it and with whole records in it.
constexpr size_t page_size = 32 << 10;

}  // namespace

class KeyedSorter::Piece {
 public:
  Piece(const Fd& file, uint64_t start, uint64_t end) : file_(file), next_(start), end_(end) {}

  bool next() {
    if (in_.done()) {
      if (next_ == end_) return false;
      size_t size = 0;
      read(&size, sizeof size);
      page_.resize(size);
      read(page_.data(), size);
      in_ = ByteReader(page_);
    }
    for (int64_t& part : key_) {
      part =
          static_cast<int64_t>(static_cast<uint64_t>(part) + static_cast<uint64_t>(unzigzag(in_.varint())));
    }
    bytes_ = in_.string();
    return true;
  }

  const Key& key() const { return key_; }
  std::string_view bytes() const { return bytes_; }
  bool comes_after(const Piece& other) const {
    return std::tie(key_, end_) > std::tie(other.key_, other.end_);
  }

 private:
  void read(void* into, size_t size) {
    read_scratch(file_, next_, into, size);
    next_ += size;
  }

  const Fd& file_;
  uint64_t next_;
  uint64_t end_;
  std::string page_;
  ByteReader in_{""};
  Key key_{};
  std::string_view bytes_;
};

void KeyedSorter::add(const Key& key, std::string_view bytes) {
  if (entries_.size() * sizeof(Entry) + bytes_.size() >= memory_) spill();
  entries_.push_back({key, static_cast<uint32_t>(bytes_.size()), static_cast<uint32_t>(bytes.size())});
  bytes_ += bytes;
}

void KeyedSorter::sort() {
  const auto before = [](const Entry& a, const Entry& b) { return a.key < b.key; };
  if (!std::ranges::is_sorted(entries_, before)) std::ranges::stable_sort(entries_, before);
}

void KeyedSorter::spill() {
  sort();
  if (!file_) file_ = scratch_file();
  uint64_t end = piece_ends_.empty() ? 0 : piece_ends_.back();
  std::string page;
  Key previous{};
  for (const Entry& entry : entries_) {
    for (size_t i = 0; i < previous.size(); ++i) {
      const uint64_t step = static_cast<uint64_t>(entry.key[i]) - static_cast<uint64_t>(previous[i]);
      put_varint(page, zigzag(static_cast<int64_t>(step)));
    }
    previous = entry.key;
    put_string(page, std::string_view(bytes_).substr(entry.offset, entry.size));
    if (page.size() < page_size && &entry != &entries_.back()) continue;
    page.insert(0, bytes_of(page.size()));
    write_scratch(file_, page);
    end += page.size();
    page.clear();
  }
  piece_ends_.push_back(end);
  entries_.clear();
  bytes_.clear();
}

void KeyedSorter::drain(const Visit& visit) {
  if (!piece_ends_.empty()) spill();
  sort();
  for (const Entry& entry : entries_) {
    visit(entry.key, std::string_view(bytes_).substr(entry.offset, entry.size));
  }
  entries_ = std::vector<Entry>();
  std::string().swap(bytes_);

  std::deque<Piece> pieces;
  std::vector<Piece*> heap;
  for (uint64_t start = 0; const uint64_t end : std::exchange(piece_ends_, {})) {
    Piece& piece = pieces.emplace_back(file_, std::exchange(start, end), end);
    if (piece.next()) heap.push_back(&piece);
  }
  const auto later = [](const Piece* a, const Piece* b) { return a->comes_after(*b); };
  std::ranges::make_heap(heap, later);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, later);
    Piece& piece = *heap.back();
    bool has_more = true;
    // Pieces mostly follow each other, and then the heap is left alone.
    while (has_more && !piece.comes_after(*heap.front())) {
      visit(piece.key(), piece.bytes());
      has_more = piece.next();
    }
    has_more ? void(std::ranges::push_heap(heap, later)) : heap.pop_back();
  }
  file_ = Fd();
}

}  // namespace timeloom
