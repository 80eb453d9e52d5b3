#include "cli/help.h"

#include <utility>

#include "base/format.h"
#include "base/text.h"

namespace timeloom::cli {
namespace {

std::string describe(const std::vector<Flag>& flags) {
  constexpr size_t indent = 34;
  constexpr size_t width = 100;
  std::string out;
  for (const Flag& flag : flags) {
    std::string line = text("  {} --{} {}", flag.letter != 0 ? text("-{},", flag.letter) : "   ", flag.name,
                            flag.placeholder);
    for (bool is_first = true; const std::string_view word : split(flag.description, ' ')) {
      if (is_first ? line.size() >= indent : line.size() + word.size() >= width) {
        out += std::exchange(line, "") + "\n";
      }
      line.resize(std::max(line.size(), indent), ' ');
      line.append(" ").append(word);
      is_first = false;
    }
    out += line + "\n";
  }
  return out;
}

}  // namespace

Help::Help(std::string_view start, std::vector<Flag> all, std::string_view end)
    : before(start), flags(std::move(all)), after(end) {
  std::erase_if(flags, [](const Flag& flag) { return flag.description.empty(); });
  for (Flag& flag : flags) flag.set = nullptr;
}

Words parse_or_help(const Words& words, std::vector<Flag> flags, bool stop_at_word,
                    std::string_view help_start, std::string_view help_end) {
  bool wants_help = false;
  flags.push_back(boolean_flag("help", 'h', "Print this.", wants_help));
  Words others = parse(words, flags, stop_at_word);
  if (wants_help) throw Help(help_start, std::move(flags), help_end);
  return others;
}

std::string help_text(const Help& help) { return help.before + describe(help.flags) + help.after; }

}  // namespace timeloom::cli
