// The manual page and the completions, made from the commands' own definitions.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Prints the manual page, the reference of the docs, or completions for a shell. The packages install these.

Usage: timeloom manual [man | markdown | bash | zsh]

Flags:
)";

constexpr std::string_view help_end = R"(
Examples:
  timeloom manual | man -l -
  source <(timeloom manual bash)
)";

Help help_of(const Command& command) {
  try {
    command.run({"--help"});
  } catch (const Help& help) {
    return help;
  }
  throw Error(text("internal error: {} has no help", command.name));
}

std::string escaped(std::string_view raw, std::initializer_list<std::pair<char, std::string_view>> codes) {
  std::string out;
  for (const char c : raw) {
    const auto* code = std::ranges::find(codes, c, &std::pair<char, std::string_view>::first);
    out += code != codes.end() ? code->second : std::string_view(&c, 1);
  }
  return out;
}

struct Paragraph {
  std::string text;
  // Its lines are to stay as they are.
  bool is_verbatim;
};

std::vector<Paragraph> paragraphs_of(std::string_view prose) {
  std::vector<Paragraph> all(1);
  for (const std::string_view line : split(prose, '\n')) {
    if (line.empty()) all.emplace_back();
    if (line.empty() || line == "Flags:") continue;
    all.back().text.append(line).append("\n");
    all.back().is_verbatim |= line.starts_with(' ') || line.starts_with("Usage:");
  }
  std::erase_if(all, [](const Paragraph& paragraph) { return paragraph.text.empty(); });
  return all;
}

std::string spelling_of(const Flag& flag) {
  return text("{}--{}{}{}", flag.letter != 0 ? text("-{}, ", flag.letter) : "", flag.name,
              flag.placeholder.empty() ? "" : " ", flag.placeholder);
}

std::string roff(std::string_view raw) {
  std::string out;
  for (const std::string_view line : split(trim(raw), '\n')) {
    out += text(
        "\\&{}\n",
        escaped(
            line,
            {{'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}, {'`', "\\(ga"}, {'^', "\\(ha"}, {'~', "\\(ti"}}));
  }
  return out;
}

std::string manual_page() {
  std::string out = R"(.TH TIMELOOM 1 "" "Timeloom )" TIMELOOM_VERSION R"("
.SH NAME
timeloom \- record what a program's threads, processes and GPUs do, and say why it is slow
.SH SYNOPSIS
.B timeloom
COMMAND [flags] ...
.SH COMMANDS
)";
  for (const Command& command : all_commands()) {
    out += text(".TP\n.B {}\n{}", command.name, roff(command.summary));
  }
  const auto add = [&out](std::string_view prose) {
    for (const Paragraph& part : paragraphs_of(prose)) {
      out += part.is_verbatim ? text(".PP\n.nf\n{}.fi\n", roff(part.text)) : ".PP\n" + roff(part.text);
    }
  };
  for (const Command& command : all_commands()) {
    const Help help = help_of(command);
    out += text(".SH timeloom {}\n", command.name);
    add(help.before);
    for (const Flag& flag : help.flags) {
      out += text(".TP\n.B {}{}", roff(spelling_of(flag)), roff(flag.description));
    }
    add(help.after);
  }
  return out +
         ".SH SEE ALSO\nThe guides in share/doc/timeloom, under the prefix that Timeloom is installed in.\n";
}

// Backticks in the help already mark code.
std::string markdown(std::string_view raw) {
  std::string out;
  for (bool is_code = false; const std::string_view part : split(raw, '`')) {
    out += is_code ? text("`{}`", part)
                   : escaped(part, {{'*', "\\*"}, {'<', "\\<"}, {'|', "\\|"}, {'\\', "\\\\"}});
    is_code = !is_code;
  }
  return out;
}

std::string reference() {
  std::string out =
      "# Commands\n\nThis page is what `timeloom manual markdown` prints, from the same definitions as "
      "`--help`.\n\n| Command | Job |\n|---|---|\n";
  for (const Command& command : all_commands()) {
    out += text("| [`{0}`](#{0}) | {1} |\n", command.name, command.summary);
  }
  const auto add = [&out](std::string_view prose) {
    for (const Paragraph& part : paragraphs_of(prose)) {
      out += part.is_verbatim ? text("\n```text\n{}```\n", part.text) : "\n" + markdown(part.text);
    }
  };
  std::vector<Flag> of_profile;
  for (const Command& command : all_commands()) {
    Help help = help_of(command);
    out += text("\n## {}\n", command.name);
    add(help.before);
    std::erase_if(help.flags, [](const Flag& flag) { return flag.name == "help"; });
    if (command.run == run_profile) of_profile = help.flags;
    if (command.run == run_launch) {
      Words lacking;
      for (const Flag& flag : of_profile) {
        if (std::erase_if(help.flags, [&](const Flag& own) { return own.name == flag.name; }) == 0) {
          lacking.push_back(text("`--{}`", flag.name));
        }
      }
      out += text("\nIt has the flags of `profile`, but for {}.\n", join(lacking, ", "));
    }
    if (!help.flags.empty()) out += "\n| Flag | Meaning |\n|---|---|\n";
    for (const Flag& flag : help.flags) {
      out += text("| `{}` | {} |\n", escaped(spelling_of(flag), {{'|', "\\|"}}), markdown(flag.description));
    }
    add(help.after);
  }
  return out;
}

constexpr std::string_view list_sessions = "timeloom sessions list -p=false -f csv 2>/dev/null | cut -d, -f1";

std::string bash_completion() {
  Words names;
  std::string cases;
  for (const Command& command : all_commands()) {
    Words flags;
    for (const Flag& flag : help_of(command).flags) flags.push_back("--" + flag.name);
    names.emplace_back(command.name);
    cases += text("      {}) words='{}' ;;\n", command.name, join(flags, " "));
  }
  return text(R"(# Completion of timeloom for bash. Where it offers nothing, bash offers files.
_timeloom() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  if ((COMP_CWORD == 1)); then
    words='{}'
  elif [[ $previous == --session ]]; then
    words=$({})
  elif [[ $previous == sessions && $current != -* ]]; then
    words=list
  elif [[ $current == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _timeloom timeloom
)",
              join(names, " "), list_sessions, cases);
}

std::string zsh_completion() {
  const auto quoted = [](std::string_view raw) {
    return escaped(raw, {{'\'', "'\\''"}, {'[', "\\["}, {']', "\\]"}, {':', "\\:"}, {'\\', "\\\\"}});
  };
  std::string commands, cases;
  for (const Command& command : all_commands()) {
    commands += text("    '{}:{}'\n", command.name, quoted(command.summary));
    cases += text("  {})\n    _arguments -S \\\n", command.name);
    for (const Flag& flag : help_of(command).flags) {
      const bool has_value = flag.takes == Flag::Takes::value;
      const std::string rest = text("[{}]{}", quoted(flag.description.substr(0, flag.description.find(". "))),
                                    has_value ? text(":{}:{}", quoted(flag.placeholder),
                                                     flag.name == "session" ? "_timeloom_sessions" : "_files")
                                              : "");
      cases += text("      '*--{}{}{}' \\\n", flag.name, has_value ? "=" : "", rest);
      if (flag.letter != 0) cases += text("      '*-{}{}' \\\n", flag.letter, rest);
    }
    cases += text("      '{}'\n    ;;\n", command.wraps_program         ? "(-)*::program:_normal"
                                          : command.run == run_sessions ? "1:action:(list)"
                                                                        : "*:file:_files");
  }
  return text(R"zsh(#compdef timeloom
_timeloom_sessions() {{
  compadd -- ${{(f)"$({})"}}
}}

if ((CURRENT == 2)); then
  local -a commands=(
{}  )
  _describe command commands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)zsh",
              list_sessions, commands, cases);
}

}  // namespace

int run_manual(const Words& words) {
  const Words forms = parse_or_help(words, {}, false, help_start, help_end);
  const Words names = {"man", "markdown", "bash", "zsh"};
  const auto form =
      static_cast<size_t>(std::ranges::find(names, forms.empty() ? "man" : forms[0]) - names.begin());
  if (forms.size() > 1 || form == names.size()) {
    throw wrong_call(text("manual takes one of {}.", join(names, ", ")));
  }
  print(std::array{manual_page, reference, bash_completion, zsh_completion}.at(form)());
  return 0;
}

}  // namespace timeloom::cli
