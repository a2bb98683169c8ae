# shellcheck shell=bash
# Fills the workspace. Input: `shallow` lines and `packed-refs` lines, in any order.
set -euo pipefail
objects=$1 base=$2 format=sha1
((${#base} == 40)) || format=sha256

git init --quiet --template= --initial-branch=work --object-format=$format
mkdir -p .git/info
echo "$objects" >.git/objects/info/alternates
echo "$base" >.git/refs/heads/work
while read -r commit name; do
    if [[ $name ]]; then echo "$commit $name" >&3; elif [[ $commit ]]; then echo "$commit" >>.git/shallow; fi
done 3>.git/packed-refs < <(cat)

# Files hold the repository's exact bytes, so that nothing changes on the way back.
echo '* -text -eol -filter -ident -working-tree-encoding' >.git/info/attributes
printf '[user]\nname = Agent\nemail = agent@sandbox.invalid\n[checkout]\nworkers = 0\n' >>.git/config
git read-tree --reset -u "$base"

# Checkpoints use a copy, so the model may do as it likes with the first.
cp -a .git ~/.pullwright
