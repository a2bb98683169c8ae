# shellcheck shell=bash
# Fills the workspace. Arguments: the objects, the commit, and the profile's path and content.
# Input: `shallow` lines and `packed-refs` lines, in any order.
set -euo pipefail
objects=$1 base=$2
printf %s "$4" >"$3"

# The refs below are written as files, whichever format this git prefers.
init=(git -c init.defaultRefFormat=files init --quiet --template=)
if ((${#base} == 64)); then init+=(--object-format=sha256); fi
"${init[@]}"
mkdir .git/info
echo 'ref: refs/heads/work' >.git/HEAD
if [[ -f $objects ]]; then
    # A pack, where the mirror cannot be lent.
    mkdir -p "$objects.d/pack"
    GIT_OBJECT_DIRECTORY=$objects.d git index-pack --stdin <"$objects" >/dev/null
    rm "$objects"
    objects+=.d
fi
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
cp -a .git /var/tmp/.pullwright
: >/var/tmp/.pullwright/ignored
: >/var/tmp/.pullwright/set-up
