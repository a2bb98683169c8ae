# shellcheck shell=bash
# Prints the limits that are not in force, since an engine drops one that it cannot enforce with a mere warning.
# Each file has one name in cgroup v2 and another in v1.
memory=$(($1 << 20)) processes=$2 disk=$(($3 << 20))
shift 3

within() {
    local value
    read -r value 2>/dev/null <"/sys/fs/cgroup/$1" && [[ $value != max ]] && ((value <= $2))
}

has_no_swap() {
    within memory.swap.max 0 || within memory/memory.memsw.limit_in_bytes "$memory" ||
        [[ $(</proc/meminfo) =~ SwapTotal:\ +0\  ]]
}

{ within memory.max "$memory" || within memory/memory.limit_in_bytes "$memory"; } && has_no_swap || echo memory
within pids.max "$processes" || within pids/pids.max "$processes" || echo processes
for folder; do
    size=$(stat -f -c '%b * %S' "$folder") && ((size <= disk)) || echo disk
done
