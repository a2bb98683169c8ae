# shellcheck shell=bash

# Succeeds if version $1 is newer than version $2.
is_newer() {
    [[ $1 > $2 ]]
}
