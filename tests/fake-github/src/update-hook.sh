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
workflow=$(git log --format= --name-only "$new" --not --all -- .github/workflows 2>/dev/null | head -n 1)
[ -z "$workflow" ] ||
    refuse "refusing to allow a GitHub App to create or update workflow \`$workflow\` without \`workflows\` permission"
