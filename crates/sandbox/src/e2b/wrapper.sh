# shellcheck shell=bash
# Runs a command in a group of its own, since envd signals one process only, and reports its exit code
# after a mark on the error stream, since envd's own report waits for children in the background.
exec 3>&2 2>/dev/null
trap 'kill -KILL -- -$!; exit 137' TERM
set -m
"${@:2}" <&0 2>&3 3>&- &
set +m
exec <&- >&-
wait $!
code=$?
printf '\377%s%03d' "$1" $code >&3
exit $code
