# Bash completion for tally. Commands and options come from the --help of the program at hand.
# Where this offers nothing, bash offers file names.
# shellcheck shell=bash

_tally() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} choices=
    if ((COMP_CWORD == 1)); then
        choices=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\).*/\1/p')
        choices+=' --help --version'
    elif [[ $previous == --format ]]; then
        choices='table csv json'
    elif [[ $word == -* ]]; then
        choices=$("$program" "$command" --help 2>/dev/null |
            sed -n '/^Options:/,/^$/s/^  \(-[^ ]*\).*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _tally tally
