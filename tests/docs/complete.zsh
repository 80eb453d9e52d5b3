# Prints a line as it is after a Tab at its end. Usage: complete.zsh FOLDER-OF-COMPLETIONS LINE
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload -U compinit; compinit -u -D; echo rea''dy"
zpty -r shell output '*ready*'
zpty -w shell "$2"$'\t\C-a'"echo be''gin "$'\C-e'" do''ne"
zpty -r shell output '*begin*done*'
print -r -- $output
zpty -d shell
