# shellcheck shell=bash
# After set-up: nothing that it did may count as the model's change.
set -euo pipefail
private=(git --git-dir=/var/tmp/.pullwright --work-tree=.)

"${private[@]}" diff --name-only --ignore-submodules=all | head -n 20
"${private[@]}" checkout --quiet --no-recurse-submodules -- . 2>/dev/null || true
"${private[@]}" ls-files -z --others --exclude-standard --directory >/var/tmp/.pullwright/set-up
tr '\0' '\n' </var/tmp/.pullwright/set-up | sed 's|^|/|' >>.git/info/exclude
