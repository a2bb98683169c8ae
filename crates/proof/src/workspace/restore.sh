# shellcheck shell=bash
# Turns a fresh checkout's files into a tree's. Input: a pack of what the base lacks.
set -euo pipefail
export GIT_DIR=/var/tmp/.pullwright GIT_WORK_TREE=$PWD GIT_INDEX_FILE=/var/tmp/.pullwright/next

git unpack-objects -q
cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"
git read-tree --reset -u "$1"
