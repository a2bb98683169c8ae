# shellcheck shell=bash
# Prints the last command's reports as a tar archive.
# JUnit files that match the glob, and that the command wrote, are among them.
glob=$1
home=/var/tmp/.pullwright-runners
shopt -s globstar nullglob dotglob

count=0
IFS=
for file in $glob; do
    if [[ -f $file && ! $home/began -nt $file ]]; then cp -- "$file" "$home/reports/$((count += 1)).named"; fi
done
exec tar --create --directory $home/reports .
