#include "cli/command_line.h"

#include <getopt.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "base/text.h"
#include "trace/model.h"

namespace timeloom::cli {
namespace {

constexpr int first_long_code = 256;

bool is_boolean_word(std::string_view word) {
  return lower_case(word) == "true" || lower_case(word) == "false";
}

// getopt_long splits the words. It would also take any unique prefix, which a later flag could make
// ambiguous, and it has no value that may or may not be the next word. Those two are seen to here.
class Parser {
 public:
  Parser(Words words, const std::vector<Flag>& flags) : flags_(flags), words_(std::move(words)) {
    words_.insert(words_.begin(), "timeloom");
    pointers_ = c_strings(words_);
    for (int code = first_long_code; const Flag& flag : flags) {
      const bool needs_value = flag.takes == Flag::Takes::value;
      options_.push_back(
          {flag.name.c_str(), needs_value ? required_argument : optional_argument, nullptr, code++});
      if (flag.letter != 0) letters_.append(1, flag.letter).append(needs_value ? ":" : "::");
    }
    options_.push_back({});
  }

  Words run(bool stop_at_word) {
    Words others;
    opterr = 0;
    for (size_t next = 1; next < words_.size();) {
      const std::string& word = words_[next];
      const bool is_flag = word.size() > 1 && word[0] == '-';
      if (word == "--" || (!is_flag && stop_at_word)) {
        others.insert(others.end(), words_.begin() + static_cast<ptrdiff_t>(next + (is_flag ? 1 : 0)),
                      words_.end());
        break;
      }
      if (!is_flag) others.push_back(word);
      next = is_flag ? take_flag(next, !others.empty()) : next + 1;
    }
    return others;
  }

 private:
  // Returns the place of the word after the flag and its value.
  size_t take_flag(size_t place, bool has_other_word) {
    const std::string& word = words_[place];
    const std::string name = word.starts_with("--") ? word.substr(0, word.find('=')) : word.substr(0, 2);
    // It starts afresh for each flag, since a flag's action may parse a file of other flags.
    optind = 0;
    const int code = getopt_long(static_cast<int>(words_.size() - place + 1), &pointers_[place - 1],
                                 letters_.c_str(), options_.data(), nullptr);
    if (code == ':') throw wrong_call(text("{} needs a value. `--help` says which.", name));
    const auto flag = code >= first_long_code ? flags_.begin() + (code - first_long_code)
                                              : std::ranges::find(flags_, code, &Flag::letter);
    if (flag == flags_.end() || (code >= first_long_code && name != "--" + flag->name)) {
      throw unknown(word.substr(0, word.find('=')));
    }

    size_t next = place - 1 + static_cast<size_t>(optind);
    const bool has_value = optarg != nullptr;
    std::string value = has_value ? optarg : "";
    if (code < first_long_code && next == place + 1 && value.starts_with('=')) value.erase(0, 1);
    if (flag->takes == Flag::Takes::boolean) {
      const bool word_follows = has_other_word || next + 1 < words_.size();
      if (!has_value) {
        value =
            next < words_.size() && is_boolean_word(words_[next]) && word_follows ? words_[next++] : "true";
      }
      if (!is_boolean_word(value)) {
        throw wrong_call(text("{} cannot be \"{}\". Give it alone, or with true or false.", name, value));
      }
      value = lower_case(value);
    } else if (flag->takes == Flag::Takes::optional && !has_value && next < words_.size() &&
               !words_[next].starts_with('-')) {
      value = words_[next++];
    } else if (flag->takes == Flag::Takes::listed && !has_value && next + 1 < words_.size()) {
      const auto is_choice = [&](const std::string& item) {
        return std::ranges::count(flag->choices, item) > 0;
      };
      if (std::ranges::all_of(comma_list(lower_case(words_[next])), is_choice)) value = words_[next++];
    }
    flag->set(value);
    return next;
  }

  Error unknown(const std::string& word) const {
    Words names;
    for (const Flag& flag : flags_) names.push_back("--" + flag.name);
    return wrong_call(text("there is no flag {}.{} `--help` lists them.", word,
                           word.size() > 2 ? suggestion(word, names) : ""));
  }

  const std::vector<Flag>& flags_;
  Words words_;
  std::vector<char*> pointers_;
  std::vector<option> options_;
  std::string letters_ = "+:";
};

// Editors and shells on Windows write these.
std::string as_utf8(const std::string& content) {
  const bool is_little = content.starts_with("\xff\xfe");
  if (!is_little && !content.starts_with("\xfe\xff")) {
    return content.substr(content.starts_with("\xef\xbb\xbf") ? 3 : 0);
  }
  std::string narrow;
  for (size_t i = 2; i + 1 < content.size(); i += 2) {
    const char low = content[is_little ? i : i + 1];
    if (content[is_little ? i + 1 : i] != 0 || (low & 0x80) != 0) {
      throw wrong_call("it is UTF-16. Save it as UTF-8");
    }
    narrow += low;
  }
  return narrow;
}

Words split_words(std::string_view rest) {
  constexpr std::string_view blanks = " \t\r\n\x1a";
  Words words;
  bool in_word = false;
  while (!rest.empty()) {
    const char c = rest[0];
    size_t used = 1;
    if (c == '#' && !in_word) {
      used = std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (blanks.find(c) != std::string_view::npos || rest.starts_with("\\\n") ||
               rest.starts_with("\\\r")) {
      in_word = false;
    } else if (rest.starts_with("\xc2\xa0")) {
      in_word = false;
      used = 2;
    } else {
      if (!std::exchange(in_word, true)) words.emplace_back();
      const bool is_quote = c == '"' || c == '\'';
      const size_t close = is_quote ? rest.find(c, 1) : 0;
      if (close == std::string_view::npos) {
        throw wrong_call(
            text("the quote in {} is not closed. Close it", rest.substr(0, rest.find_first_of("\r\n"))));
      }
      words.back() += is_quote ? rest.substr(1, close - 1) : rest.substr(0, 1);
      used = close + 1;
    }
    rest.remove_prefix(used);
  }
  return words;
}

}  // namespace

Flag value_flag(std::string name, char letter, std::string placeholder, std::string description,
                std::function<void(const std::string&)> set) {
  return {std::move(name),        letter,        Flag::Takes::value, std::move(placeholder),
          std::move(description), std::move(set)};
}

Flag boolean_flag(std::string name, char letter, std::string description, bool& target) {
  return {std::move(name),        letter,
          Flag::Takes::boolean,   "",
          std::move(description), [&target](const std::string& value) { target = value == "true"; }};
}

Words parse(const Words& words, const std::vector<Flag>& flags, bool stop_at_word) {
  return Parser(words, flags).run(stop_at_word);
}

Words read_command_file(const std::string& path) {
  constexpr size_t limit = size_t{1} << 20;
  const std::optional<std::string> content = read_file(path, limit + 1);
  if (!content) {
    throw wrong_call(text("cannot read the command file {}: {}. Check the path.", path, errno_text(errno)));
  }
  try {
    if (content->size() > limit) throw wrong_call("it is over 1 MiB. Name a text file of flags");
    const std::string utf8 = as_utf8(*content);
    if (utf8.find('\0') != std::string::npos) throw wrong_call("it is not text. Name a text file of flags");
    return split_words(utf8);
  } catch (const Error& error) {
    throw wrong_call(text("cannot read the command file {}: {}.", path, error.what()));
  }
}

Words split_variable(const char* name, const std::string& value) {
  try {
    return split_words(value);
  } catch (const Error& error) {
    throw wrong_call(text("cannot read {}: {}.", name, error.what()));
  }
}

size_t choose(const std::string& flag, std::string_view value, const Words& choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (lower_case(choices[i]) == lower_case(value)) return i;
  }
  throw wrong_call(text("--{} cannot be \"{}\".{} It takes {}.", flag, value, suggestion(value, choices),
                        join(choices, ", ")));
}

int64_t time_value(const char* flag, const std::string& value, int64_t bare_unit) {
  const std::optional<int64_t> time = parse_time(value, bare_unit);
  if (time) return std::min(*time, trace::time_limit);
  throw wrong_call(text("--{} cannot be \"{}\". Give a number of {}, or one with a unit, such as 250ms.",
                        flag, value, bare_unit == 1 ? "nanoseconds" : "seconds"));
}

double frequency(const char* flag, const std::string& value, double least, double most) {
  const std::optional<double> hertz = parse_real(value);
  if (hertz && *hertz >= least && *hertz <= most) return *hertz;
  throw wrong_call(
      text("--{} cannot be \"{}\". Give a number of Hz from {} to {}.", flag, value, least, most));
}

std::optional<uint64_t> parse_size(std::string_view value) {
  const size_t digits = std::min(value.find_first_not_of("0123456789."), value.size());
  const std::string unit = lower_case(trim(value.substr(digits)));
  const size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const std::string rest = unit.substr(std::min<size_t>(unit.size(), 1));
  const std::optional<double> count = parse_real(value.substr(0, digits));
  if (!count || power == std::string::npos ||
      (!rest.empty() && (power == 0 || (rest != "b" && rest != "ib")))) {
    return std::nullopt;
  }
  return static_cast<uint64_t>(std::min(std::ldexp(*count, static_cast<int>(10 * power)), 1e18));
}

Words comma_list(std::string_view value) {
  Words items;
  for (const std::string& item : split_escaped(value, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

}  // namespace timeloom::cli
