# shellcheck shell=bash
source ./version.sh
count=0 failed=0

check() {
    local expected=$1 actual=no
    is_newer "$2" "$3" && actual=yes
    if [[ $actual != "$expected" ]]; then printf 'not ' && failed=1; fi
    echo "ok $((++count)) - is $2 newer than $3? $expected"
}

check yes 1.3.0 1.2.9
check no 1.2.0 1.2.0
check no 0.9.0 1.0.0

echo "1..$count"
exit $failed
