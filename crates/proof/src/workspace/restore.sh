# shellcheck shell=bash
# Turns a fresh checkout's files into a tree's. Arguments: the tree, and the commit that is being merged, if any.
# Input: a pack of what the base lacks.
set -euo pipefail
index=/var/tmp/.pullwright/index
if [[ $2 ]]; then
    # For git's own record of the conflicts. The files are replaced below.
    git merge --no-commit --no-ff "$2" </dev/null >/dev/null 2>&1 || true
    echo "$2" >.git/MERGE_HEAD
    index=.git/index
fi
export GIT_DIR=/var/tmp/.pullwright GIT_WORK_TREE=$PWD GIT_INDEX_FILE=/var/tmp/.pullwright/next

git unpack-objects -q
cp -p "$index" "$GIT_INDEX_FILE"
git read-tree --reset -u "$1"

# A new file that is ignored stays in the solution only while the model's own index has it.
git ls-files -z --cached --ignored --exclude-standard |
    env -u GIT_INDEX_FILE GIT_DIR=.git git update-index -z --add --stdin
