// Parses a command's words against a table of flags, with the habits of nsys.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace timeloom::cli {

using Words = std::vector<std::string>;

struct Flag {
  enum class Takes {
    value,
    boolean,   // bare, or with true or false; `set` gets "true" or "false"
    optional,  // a value after "=", or the next word if that is no flag
    listed,    // a value after "=", or the next word if that is a list of `choices` and a word still follows
  };

  std::string name;
  char letter = 0;
  Takes takes = Takes::value;
  // For --help. A flag with no description is not listed.
  std::string placeholder;
  std::string description;
  // Throws Error for a value that is wrong.
  std::function<void(const std::string&)> set;
  Words choices;
};

Flag value_flag(std::string name, char letter, std::string placeholder, std::string description,
                std::function<void(const std::string&)> set);
Flag boolean_flag(std::string name, char letter, std::string description, bool& target);

// Applies the flags and returns the other words. With `stop_at_word`, the first such word ends the flags.
// Throws Error, with a suggestion for a misspelt flag.
Words parse(const Words& words, const std::vector<Flag>& flags, bool stop_at_word);

// The words of a --command-file: split at blanks, with quotes, and # for comments. Throws Error.
Words read_command_file(const std::string& path);

// The same for the value of a variable.
Words split_variable(const char* name, const std::string& value);

// The place of `value` among `choices`, in any letter case. Throws Error that names them.
size_t choose(const std::string& flag, std::string_view value, const Words& choices);

// These throw Error. A bare time counts units of `bare_unit` nanoseconds.
int64_t time_value(const char* flag, const std::string& value, int64_t bare_unit);
double frequency(const char* flag, const std::string& value, double least, double most);

// A number of bytes, or one with K, M, G or T, which are powers of 1024. B or iB may follow those.
std::optional<uint64_t> parse_size(std::string_view value);

// Splits at commas, and drops blanks and empty items. "\," is a comma in an item.
Words comma_list(std::string_view value);

}  // namespace timeloom::cli
