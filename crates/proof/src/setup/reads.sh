# shellcheck shell=bash
# After set-up: adds the tracked files that it read to a list, each ended by a NUL. A read shows in a file's
# access time. A lone * says that the list cannot be trusted.
set -euo pipefail
stamp=~/.pullwright-commit list=~/.pullwright-reads
export GIT_DIR=/var/tmp/.pullwright GIT_WORK_TREE=$PWD LC_ALL=C
echo "$1" >"$stamp"

# Takes paths, and prints those that were read since they were written.
were_read() {
    local accessed modified path
    xargs -0r stat --printf '%.9X %.9Y %n\0' -- 2>/dev/null | while IFS=' ' read -r -d '' accessed modified path; do
        if [[ $accessed > $modified ]]; then printf '%s\0' "$path"; fi
    done
}

# Some file systems keep no access times, and some copy a file without reading it.
shows_reads() {
    echo probe >.git/probe
    sleep 0.02
    cp .git/probe .git/probe-copy
    [[ $(printf '.git/probe\0' | were_read | tr -d '\0') ]]
}

# Neither a process that set-up left running nor its change to a tracked file is in the cache.
leaves_more_than_files() {
    grep -qz ^PULLWRIGHT_COMMAND= /proc/[0-9]*/environ 2>/dev/null || ! git diff --quiet --ignore-submodules=all
}

if ! git ls-files -z | were_read >>"$list" || ! shows_reads || leaves_more_than_files; then
    printf '*\0' >>"$list"
fi
rm -f .git/probe .git/probe-copy
