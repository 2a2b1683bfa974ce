# shellcheck shell=bash
# Completion for gpuleak. The commands and flags come from its own --help, so they cannot go stale.

_gpuleak_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_gpuleak_offer_value() {
    case $1 in
    -f | --format) _gpuleak_offer -W 'text json html folded metrics sarif junit github' ;;
    --fail-on) _gpuleak_offer -W 'leak unreleased growth' ;;
    --sort) _gpuleak_offer -W 'size growth count' ;;
    --signal) _gpuleak_offer -W 'USR1 USR2 HUP RTMIN none' ;;
    esac
}

_gpuleak_offer_pids() {
    _gpuleak_offer -W "$(grep -ls '\.ledger$' /proc/[0-9]*/maps | cut -d/ -f3)"
}

# Where nothing is offered, bash offers files.
_gpuleak() {
    local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]}
    local current=${COMP_WORDS[COMP_CWORD]} help word flag='' flags_ended='' operands=0
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        help=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]*\) .*/\1/p')
        _gpuleak_offer -W "$help --help --library --version"
        return
    fi

    help=$("$program" "$command" --help 2>/dev/null | grep -E '^  (-., |    )--')
    for word in "${COMP_WORDS[@]:2:COMP_CWORD-2}"; do
        if [[ $flag ]]; then
            [[ $word == = ]] || flag=
        elif [[ $flags_ended || $word != -* ]]; then
            operands=$((operands + 1))
        elif [[ $word == -- ]]; then
            flags_ended=yes
        elif [[ $help =~ \ "$word"(,\ --[a-z-]+)?\ [A-Z] ]]; then
            flag=$word
        fi
    done

    if [[ $flag ]]; then
        current=${current#=}
        _gpuleak_offer_value "$flag"
    elif [[ $command == run || $command == doctor ]] && ((operands)); then
        return
    elif [[ $current == -* && ! $flags_ended ]]; then
        _gpuleak_offer -W "$(grep -oE -- '--[a-z-]+' <<<"$help")"
    elif [[ $command == snapshot || $command == top ]]; then
        _gpuleak_offer_pids
    elif [[ ($command == run || $command == doctor) && $current && $current != */* ]]; then
        _gpuleak_offer -c
    fi
}

complete -o default -F _gpuleak gpuleak
