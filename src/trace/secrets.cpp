#include "trace/secrets.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace timeloom::trace {
namespace {

constexpr std::string_view mask = "***";
constexpr std::string_view blanks = " \t\r\n";
constexpr size_t npos = std::string_view::npos;

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
}

// "hf_token" and "apiKey" are secrets; "max_tokens", "tokenizer" and "author" are not.
bool looks_secret(std::string_view name) {
  static constexpr std::array anywhere = {"secret",     "password", "passwd",        "passphrase",
                                          "credential", "bearer",   "authorization", "cookie"};
  static constexpr std::array endings = {"token", "key", "auth", "pwd"};
  std::string lower = lower_case(name);
  if (std::ranges::any_of(anywhere, [&](const char* word) { return lower.find(word) != npos; })) return true;
  std::ranges::replace(lower, '-', '_');
  return std::ranges::any_of(split(lower, '_'), [](std::string_view part) {
    return part == "pass" ||
           std::ranges::any_of(endings, [&](const char* word) { return part.ends_with(word); });
  });
}

// The length of the value that `text` starts with: up to a blank that is outside quotes.
size_t value_length(std::string_view text) {
  size_t at = 0;
  while (at < text.size() && blanks.find(text[at]) == npos) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"' || text[at] == '\'') {
      at = std::min(text.find(text[at], at + 1), text.size());
    }
    ++at;
  }
  return std::min(at, text.size());
}

// An argument may be a whole script, as after `sh -c`, so secrets are looked for all through it.
std::string mask_inside(std::string_view rest) {
  std::string out;
  while (!rest.empty()) {
    if (rest.starts_with("://")) {
      const size_t at_sign = rest.substr(0, rest.find_first_of("/ \t\n", 3)).rfind('@');
      out += rest.substr(0, 3);
      if (at_sign != npos) out += mask;
      rest.remove_prefix(at_sign != npos ? at_sign : 3);
      continue;
    }
    const auto length = static_cast<size_t>(std::ranges::find_if_not(rest, is_name_character) - rest.begin());
    const bool starts_argument = out.empty();
    const std::string_view name = rest.substr(0, std::max<size_t>(length, 1));
    out += name;
    rest.remove_prefix(name.size());
    if (length == 0 || rest.empty() || rest.starts_with("://") || !looks_secret(name)) continue;

    // What stands between a name and its value: `=`, `: `, blanks after an option, or the `": ` of JSON.
    const size_t quotes = std::min(rest.find_first_not_of("\\\"'"), rest.size());
    const size_t start = rest.substr(quotes).starts_with(':') ? quotes : 0;
    const std::string_view between = rest.substr(0, rest.find_first_not_of(" \t\r\n=:", start));
    const bool assigns = between.find_first_of("=:") != npos;
    if (between.empty() || (!assigns && !name.starts_with('-'))) continue;
    out.append(between).append(mask);
    rest.remove_prefix(between.size());
    // With escapes there is no telling where the value ends.
    if (starts_argument || rest.starts_with('\\')) break;
    if (rest.starts_with("Bearer ") || rest.starts_with("Basic ")) rest.remove_prefix(rest.find(' ') + 1);
    rest.remove_prefix(value_length(rest));
  }
  return out;
}

std::string quoted(std::string_view word) {
  const auto is_plain = [](char c) {
    return is_name_character(c) || std::string_view("./=:,+@%*").find(c) != npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string out = "'";
  for (const char c : word) out += c == '\'' ? "'\\''" : std::string(1, c);
  return out + "'";
}

}  // namespace

// Most keys and tokens in a trace are those of tables and of text, so only what a command or an environment
// would have is looked at.
std::optional<std::string> masked_value(std::string_view name, std::string_view value) {
  const bool is_variable = std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
  if (is_variable && looks_secret(name)) return std::string(mask);
  const std::string lower = lower_case(name);
  for (const char* word : {"command", "cmd", "argv", "env"}) {
    if (lower.find(word) == npos) continue;
    const std::string masked = mask_inside(" " + std::string(value));
    if (masked.substr(1) != value) return value.starts_with('[') ? std::string(mask) : masked.substr(1);
  }
  return std::nullopt;
}

std::string shareable_command(const std::vector<std::string>& arguments) {
  std::vector<std::string> words;
  bool is_secret_value = false;
  for (const std::string& argument : arguments) {
    const bool hidden = is_secret_value && !argument.starts_with("--");
    words.push_back(hidden ? std::string(mask) : quoted(mask_inside(argument)));
    const std::string_view last_part = std::string_view(argument).substr(argument.rfind('.') + 1);
    is_secret_value = !hidden && argument.starts_with('-') && argument.find_first_of("= ") == npos &&
                      looks_secret(last_part);
  }
  return join(words, " ");
}

}  // namespace timeloom::trace
