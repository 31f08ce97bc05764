# shellcheck shell=bash
# bash's completion for autocast. The program itself says what may follow; where it offers nothing, bash offers files.
_autocast() {
  local line=${COMP_LINE:0:COMP_POINT} words
  # COMP_WORDS would split key=value in three.
  read -ra words <<<"$line"
  if [[ $line == *[[:space:]] ]]; then words+=(""); fi
  mapfile -t COMPREPLY < <(AUTOCAST_ALONE=1 "${1/#\~/$HOME}" lua - "${words[@]:1}" 2>/dev/null \
    <<<'for _, word in ipairs(require "autocast.commands.completion" { ... }) do print(word) end')
  # bash replaces only what follows the last =.
  if [[ ${words[-1]} == *=* && $COMP_WORDBREAKS == *=* ]]; then COMPREPLY=("${COMPREPLY[@]#*=}"); fi
  if [[ ${COMPREPLY[0]:-} == *[=.] ]]; then compopt -o nospace 2>/dev/null; fi
  return 0
}
complete -o default -F _autocast autocast
