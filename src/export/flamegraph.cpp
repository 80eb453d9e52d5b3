// A flame graph in SVG. It is whole as a picture, and in a browser a click zooms and Ctrl-F searches.
// It hangs from its root, since with deep stacks a browser would otherwise open on nothing but their tips.
#include <xxhash.h>

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "export/stacks.h"

namespace timeloom::exports {
namespace {

constexpr double width = 1200;
constexpr double margin = 10;
constexpr size_t row_height = 18;
constexpr size_t top = 56;
constexpr double letter_width = 7.25;
// Narrower frames stay too narrow to read after a zoom or two.
constexpr double least_share = 1e-4;
// A browser is slow with more.
constexpr size_t most_frames = 10000;
constexpr size_t longest_name = 1000;

constexpr std::string_view style = R"(<style>
text { font: 12px monospace; fill: #1b1b1b; pointer-events: none; white-space: pre }
g { cursor: pointer } g rect { stroke: #fff; stroke-width: .5 } g:hover rect { stroke: #000; stroke-width: 1 }
.outer { opacity: .5 } .found rect { fill: #d98cf0 } #title { font: bold 15px sans-serif } #note { fill: #555 }
</style>
<rect width="100%" height="100%" fill="#fff"/>
)";

// The numbers are those above.
constexpr std::string_view script = R"(<script><![CDATA[
const frames = [...document.querySelectorAll('g')].map(g => ({g, x: +g.dataset.x, w: +g.dataset.w,
  y: +g.children[1].getAttribute('y'), name: g.children[0].textContent.replace(/ \([^(]*\)$/, '')}));
const note = document.getElementById('note'), hint = note.textContent;
function zoom(to) {
  for (const f of frames) {
    const x = Math.max(f.x - to.x, 0) / to.w * 1180, w = Math.min(f.x + f.w - to.x, to.w) / to.w * 1180 - x;
    const [, box, label] = f.g.children, room = Math.floor((w - 6) / 7.25);
    f.g.style.display = w > 0.01 ? '' : 'none';
    f.g.classList.toggle('outer', f.y < to.y);
    box.setAttribute('x', x + 10); box.setAttribute('width', Math.max(w, 0)); label.setAttribute('x', x + 13);
    label.textContent = room < 3 ? '' : f.name.length > room ? f.name.slice(0, room - 2) + '..' : f.name;
  }
}
function search(word) {
  let covered = 0, end = 0;
  for (const f of frames) {
    const found = word !== '' && f.name.toLowerCase().includes(word.toLowerCase());
    f.g.classList.toggle('found', found);
    if (found && f.x + f.w > end) { covered += f.x + f.w - Math.max(f.x, end); end = f.x + f.w; }
  }
  note.textContent = word === '' ? hint : `${word}: ${(covered * 100).toFixed(1)}%. Escape clears.`;
}
for (const f of frames) f.g.onclick = () => zoom(f);
addEventListener('keydown', event => {
  if (event.key === 'Escape') { zoom(frames[0]); search(''); }
  if (event.key === 'f' && (event.ctrlKey || event.metaKey)) { event.preventDefault(); search(prompt('Find') ?? ''); }
});
]]></script>
</svg>
)";

std::string escaped(std::string_view shown) {
  std::string out;
  for (size_t at = 0; at < shown.size(); ++at) {
    // XML has no way to write U+FFFE and U+FFFF.
    const bool is_barred = at >= 2 && shown.substr(at - 2, 2) == "\xef\xbf" && (shown[at] & 0xfe) == 0xbe;
    const char c = is_barred ? '\xbd' : shown[at];
    out += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  }
  return out;
}

// Warm for native code, green for Python, blue for the GPU and grey for the kernel. The name sets the shade.
std::string colour_of(const NameTree::Node& node) {
  const uint64_t hash = XXH3_64bits(node.name.data(), node.name.size());
  const bool is_python = (node.flags & trace::Frame::python) != 0 || node.name.starts_with("Python:");
  const uint64_t hue = node.is_of_gpu ? 195 + hash % 25 : is_python ? 95 + hash % 45 : 12 + hash % 36;
  const bool is_grey = (node.flags & (trace::Frame::in_kernel | trace::Frame::cut)) != 0;
  return text("hsl({},{}%,{}%)", hue, is_grey ? 8 : is_python ? 48 : 85, 66 + hash / 64 % 12);
}

// The weight of the narrowest frame that is drawn.
uint64_t least_shown(const NameTree& tree) {
  const auto least = static_cast<uint64_t>(static_cast<double>(tree.root().total) * least_share) + 1;
  std::vector<uint64_t> weights;
  tree.walk([&](const NameTree::Node& node, size_t, uint64_t) {
    if (node.total >= least) weights.push_back(node.total);
    return node.total >= least;
  });
  if (weights.size() <= most_frames) return least;
  std::ranges::nth_element(weights, weights.begin() + most_frames, std::greater());
  return std::min(weights[most_frames] + 1, tree.root().total);
}

}  // namespace

void write_flamegraph(Job& job) {
  const NameTree tree(job.run, read_profile(job));
  const auto total = static_cast<double>(std::max<uint64_t>(tree.root().total, 1));
  const uint64_t least = least_shown(tree);
  const auto is_shown = [least](const NameTree::Node& node) { return node.total >= least; };
  size_t deepest = 0;
  tree.walk([&](const NameTree::Node& node, size_t depth, uint64_t) {
    if (is_shown(node)) deepest = std::max(deepest, depth);
    return is_shown(node);
  });
  const auto amount = [&tree](uint64_t weight) {
    return tree.unit() == std::string_view("ns") ? readable_time(static_cast<int64_t>(weight))
                                                 : count_of(weight, "sample");
  };
  const size_t height = top + (deepest + 1) * row_height + 10;
  job.output.write(text(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\">\n{2}",
      width, height, style));
  job.output.write(
      text(R"(<text id="title" x="10" y="22">{}: {}</text><text id="note" x="10" y="42">Callers are above. )"
           "Click to zoom, Ctrl-F to find, Escape to go back.</text>\n",
           escaped(printable(base_name(job.run.files()[0]->path()))), amount(tree.root().total)));
  tree.walk([&](const NameTree::Node& node, size_t depth, uint64_t before) {
    if (!is_shown(node)) return false;
    const double start = static_cast<double>(before) / total, share = static_cast<double>(node.total) / total;
    const double x = margin + start * (width - 2 * margin), length = share * (width - 2 * margin);
    const std::string name = depth == 0 ? "all" : printable(node.name.substr(0, longest_name));
    const auto room = static_cast<size_t>(std::max((length - 6) / letter_width, 0.0));
    const std::string label = room < 3                     ? ""
                              : display_width(name) > room ? std::string(cut_to_width(name, room - 2)) + ".."
                                                           : name;
    const size_t y = top + depth * row_height;
    job.output.write(text(
        R"(<g data-x="{:.9f}" data-w="{:.9f}"><title>{} ({}, {:.2f}%)</title>)"
        R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="{}"/><text x="{:.2f}" y="{}">{}</text></g>)"
        "\n",
        start, share, escaped(name), amount(node.total), share * 100, x, y, length, row_height - 1,
        colour_of(node), x + 3, y + 13, escaped(label)));
    return true;
  });
  job.output.write(script);
}

}  // namespace timeloom::exports
