# shellcheck shell=bash
# Prints the workspace's tree and the paths left out of it, each ended by a NUL; then one more NUL,
# and a pack of the objects that the last checkpoint's tree lacks.
# It always starts from the base's index, so the result depends on the files alone.
set -euo pipefail
last=$1 max_new_kib=$2
export GIT_DIR=/var/tmp/.pullwright GIT_WORK_TREE=$PWD GIT_CONFIG_GLOBAL=/dev/null XDG_CONFIG_HOME=/dev/null LC_ALL=C
changed=() deleted=() untracked=() new=() added=() left_out=()

declare -A from_set_up
while IFS= read -r -d '' path; do from_set_up[$path]=1; done <"$GIT_DIR/set-up"

# Sets `cache` to the outermost folder of a path that a tool made for itself.
find_cache() {
    local rest=$1
    cache=
    while [[ $rest == */* ]]; do
        cache+=${rest%%/*}/ rest=${rest#*/}
        case /$cache in
        */__pycache__/ | */node_modules/ | */.pytest_cache/ | */.hypothesis/ | */.tox/ | */.nox/ | */.gradle/ | \
            */.nyc_output/ | *.egg-info/) ;;
        *) [[ -e ${cache}CACHEDIR.TAG || -e ${cache}pyvenv.cfg || -e ${cache}CMakeCache.txt ]] || continue ;;
        esac
        # One that the base has is a fixture, or vendored code.
        git cat-file -e "HEAD:$cache" 2>/dev/null || return 0
    done
    cache=
    return 1
}

is_leftover() {
    local magic=
    [[ ${from_set_up[$1]-} ]] && return 0
    [[ -L $1 ]] && return 1
    case /$1 in
    # A folder here is a repository of its own.
    */ | *.pyc | *.class | *.tsbuildinfo | */.coverage | */.eslintcache | */nohup.out) return 0 ;;
    esac
    [[ -r $1 ]] || return 0
    IFS= read -r -d '' -n 4 magic <"$1" || true
    # ELF, Mach-O, Windows, and static libraries.
    [[ $magic == $'\x7fELF' || $magic == $'\xcf\xfa\xed\xfe' || $magic == $'MZ\x90' || $magic == '!<ar' ]]
}

# A file that was moved stays, even where it would be ignored or left out as a new one.
declare -A moved
find_moved() {
    local -A was
    local path blob
    for path in "${deleted[@]}"; do was[${path##*/}]=$path; done
    git ls-files -z --others >"$GIT_DIR/others"
    cache=
    while IFS= read -r -d '' path; do
        [[ $path != */ && ${was[${path##*/}]-} && -s $path ]] || continue
        if [[ $cache && $path == "$cache"* ]] || find_cache "$path"; then continue; fi
        blob=$(git rev-parse "HEAD:${was[${path##*/}]}")
        if [[ $(git hash-object -- "$path" 2>/dev/null) == "$blob" ]]; then moved[$path]=1 changed+=("$path"); fi
    done <"$GIT_DIR/others"
}

# Takes an option, then paths. A file costs less than a pipe, for which bash would fork.
update() {
    (($# > 1)) || return 0
    printf '%s\0' "${@:2}" >"$GIT_DIR/paths"
    git update-index --add --replace "$1" -z --stdin <"$GIT_DIR/paths"
}

git status --porcelain -z --untracked-files=all --no-renames --ignore-submodules=all >"$GIT_DIR/status"
while IFS= read -r -d '' entry; do
    case $entry in
    ' D'*) deleted+=("${entry:3}") ;;
    '??'*) untracked+=("${entry:3}") ;;
    *) changed+=("${entry:3}") ;;
    esac
done <"$GIT_DIR/status"
if ((${#deleted[@]})); then find_moved; fi

cache=
for path in "${untracked[@]}"; do
    if [[ ${moved[$path]-} || $cache && $path == "$cache"* ]]; then continue; fi
    if find_cache "$path" || is_leftover "$path"; then left_out+=("${cache:-$path}"); else new+=("$path"); fi
done

declare -A huge
for ((start = 0; start < ${#new[@]}; start += 400)); do
    some=("${new[@]:start:400}")
    find "${some[@]/#/./}" -prune -size "+${max_new_kib}k" -print0 || true
done >"$GIT_DIR/huge"
while IFS= read -r -d '' path; do huge[${path#./}]=1; done <"$GIT_DIR/huge"
for path in "${new[@]}"; do
    if [[ ${huge[$path]-} ]]; then left_out+=("$path"); else added+=("$path"); fi
done

export GIT_INDEX_FILE=$GIT_DIR/next
cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"
update --force-remove "${deleted[@]}"
update --remove "${changed[@]}"
# A new file has no bytes to keep, so it follows the repository's rules for line ends.
read -r exact <"$GIT_DIR/info/attributes"
: >"$GIT_DIR/info/attributes"
update --remove "${added[@]}"
echo "$exact" >"$GIT_DIR/info/attributes"
tree=$(git write-tree)

printf '%s\0' "$tree" "${left_out[@]}" ''
if [[ $tree != "$last" ]]; then
    git pack-objects -q --revs --stdout --threads=1 <<<"$tree"$'\n'"^$last^{tree}"$'\n'"^HEAD^{tree}"
fi
