# shellcheck shell=bash
# Comes before a test command. It records each step that fails and lets the later ones run, so that an old
# failure hides no new one. A subshell stops at its first failure.
rm -rf /var/tmp/.pullwright-runners/reports
mkdir /var/tmp/.pullwright-runners/reports
: >/var/tmp/.pullwright-runners/began
set -Eo pipefail
trap 'pullwright_step_failed $? "$BASH_COMMAND"' ERR

pullwright_step_failed() {
    ((BASH_SUBSHELL == 0)) || exit "$1"
    printf '%s %s\036' "$1" "$2" >>/var/tmp/.pullwright-runners/reports/steps
    pullwright_failed=1
}

# Takes a step's exit code and its text, and records a failure that the trap has missed.
pullwright_step_ended() {
    if (($1)) && [[ ! $pullwright_failed ]]; then pullwright_step_failed "$@"; fi
}
