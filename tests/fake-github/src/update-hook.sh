#!/bin/sh
# Git's update hook: refuses a ref, and leaves GitHub's words for that in the file $REFUSALS.
ref=$1 new=$3

refuse() {
    echo "ng $ref $1" >>"$REFUSALS"
    exit 1
}

case "$ONLY_REFS" in
"" | *" $ref "*) ;;
*) refuse "permission denied" ;;
esac

[ -n "$NO_WORKFLOWS" ] || exit 0
# Each workflow must be as some branch has it. So a new branch that is only behind is refused too.
known=$(git for-each-ref --format='%(objectname)' refs/heads | xargs -rn 1 sh -c 'git ls-tree -r "$0" .github/workflows')
workflow=$(git ls-tree -r "$new" .github/workflows | grep -vxF "${known:-none}" | cut -f 2 | head -n 1)
[ -z "$workflow" ] ||
    refuse "refusing to allow a GitHub App to create or update workflow \`$workflow\` without \`workflows\` permission"
