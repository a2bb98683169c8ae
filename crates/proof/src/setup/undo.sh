# shellcheck shell=bash
# After set-up: nothing that it did may count as the model's change.
set -euo pipefail
private=(git --git-dir=/var/tmp/.pullwright --work-tree=.)
# A checkpoint knows these by itself. Elsewhere each file is listed, so the model can add its own beside them.
caches=(node_modules/ /.venv/ __pycache__/ '*.egg-info/')

"${private[@]}" diff --name-only --ignore-submodules=all | sed -n 1,20p
"${private[@]}" checkout --quiet --no-recurse-submodules -- . 2>/dev/null || true
"${private[@]}" ls-files -z --others --exclude-standard "${caches[@]/#/--exclude=}" >/var/tmp/.pullwright/set-up
"${private[@]}" ls-files -z --others --ignored --exclude-standard --directory >/var/tmp/.pullwright/ignored
{
    printf '%s\n' "${caches[@]}"
    tr '\0' '\n' </var/tmp/.pullwright/set-up | sed 's|^|/|'
} >>.git/info/exclude
