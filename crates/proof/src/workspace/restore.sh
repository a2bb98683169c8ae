# shellcheck shell=bash
# Turns a fresh checkout's files into a tree's. Input: a pack of what the base lacks.
set -euo pipefail
export GIT_DIR=/var/tmp/.pullwright GIT_WORK_TREE=$PWD GIT_INDEX_FILE=/var/tmp/.pullwright/next

git unpack-objects -q
cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"
git read-tree --reset -u "$1"

# A new file that is ignored stays in the solution only while the model's own index has it.
git ls-files -z --cached --ignored --exclude-standard |
    env -u GIT_INDEX_FILE GIT_DIR=.git git update-index -z --add --stdin
