# shellcheck shell=bash
# Lists a program's versions, each with its path, or pins one.
# Arguments: the profile, the folder of pins, the program, then `default`, `all`, or `pin` and a path.
# shellcheck source=/dev/null
source "$1"
pinned=$2 program=$3 action=$4 path=$5
shopt -s nullglob

# pyenv starts no Python at all where the repository's file names a version that it lacks.
if [[ ${PYENV_ROOT-} && -f .python-version ]] && ! python3 --version &>/dev/null; then
    read -r PYENV_VERSION 2>/dev/null <"$PYENV_ROOT/version"
    export PYENV_VERSION=${PYENV_VERSION:-system}
    printf '\nexport PYENV_VERSION=%q\n' "$PYENV_VERSION" >>"$1"
fi

describe() {
    local version
    if version=$("$1" --version 2>/dev/null); then echo "$version $1"; fi
}

# A script, since a Python that is started through a link may look for its library beside the link.
pin() {
    [[ -x $2 ]] || return 0
    mkdir -p "$pinned"
    printf '#!%s\nexec %q "$@"\n' "$BASH" "$2" >"$pinned/$1"
    chmod +x "$pinned/$1"
}

case $action in
default) describe "$(type -P "$program")" ;;
all)
    IFS=: read -ra folders <<<"${PULLWRIGHT_VERSIONS-}:$PATH"
    for folder in "${folders[@]}"; do
        [[ $folder == /* && $folder != */shims ]] || continue
        for file in "$folder/$program" "$folder/$program".[0-9] "$folder/$program".[0-9][0-9]; do describe "$file"; done
    done
    ;;
pin)
    pin "$program" "$path"
    if [[ $program == node ]]; then
        for name in npm npx; do pin $name "${path%/*}/$name"; done
    else
        pin python "$path"
    fi
    ;;
esac
