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
}
