# shellcheck shell=bash
# Prints a tar archive of what set-up made. Fails where that would not be all of it.
set -euo pipefail
[[ ! -f .gitmodules || -z $(git submodule --quiet foreach --recursive git ls-files --others --directory) ]]
export GIT_DIR=/var/tmp/.pullwright GIT_WORK_TREE=$PWD

own=(-path "$PWD" -o -path "$HOME" -o -path /tmp -o -path /var/tmp -o -path /run)
[[ -z $(find / -xdev \( "${own[@]}" \) -prune -o -type f -cnewer "$GIT_DIR/set-up" -print -quit 2>/dev/null) ]]

# Yarn 1 keeps an unpacked copy of every package, for every platform, and does not need it a second time.
left_out=(--exclude="${HOME#/}/.cache/yarn")
{
    printf '%s\0' "${HOME#/}"
    find /tmp /var/tmp -mindepth 1 -maxdepth 1 ! -name '.*' -cnewer "$GIT_DIR/set-up" -print0 | sed -z 's|^/||'
    git ls-files -z --others --directory | sed -z "s|^|${PWD#/}/|"
} | tar -C / --create "${left_out[@]}" --one-file-system --null --verbatim-files-from --files-from=-
