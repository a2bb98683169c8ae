# shellcheck shell=bash
# Writes the reporters, and a stand-in for each runner that the sandbox has.
# Arguments: the profile, then each file's path and content.
set -euo pipefail
# shellcheck source=/dev/null
source "$1"
shift
home=/var/tmp/.pullwright-runners
rm -rf $home
mkdir -p $home/{bin,visits,python/pullwright-0.dist-info}
while (($#)); do
    printf %s "$2" >"$home/$1"
    shift 2
done
programs=()
for name in python python3 pytest node bun cargo go ctest prove; do
    if type -P $name >/dev/null; then programs+=("$home/bin/$name"); fi
done
((${#programs[@]})) || exit 0
for program in "${programs[@]}"; do
    printf '#!%s\nsource %s\n' "$BASH" $home/stand-in.sh >"$program"
done
chmod +x "${programs[@]}"
