# shellcheck shell=bash
# Progress and errors go to standard error, which keeps standard output for results.

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

need() {
  local program
  for program; do
    command -v "$program" >/dev/null || die "needs the program '$program', which is not on PATH"
  done
}
