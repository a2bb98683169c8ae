# shellcheck shell=bash
# Stands in for a program that may be a test runner. It starts the real one, asks that for a report, and
# keeps it from stopping at its first failure.
home=/var/tmp/.pullwright-runners
report=$home/reports/$$
name=${0##*/}
args=("$@")

# A version manager's script may hand the call back here, and must then be passed over.
visit=$home/visits/$$.$PPID.$name
[[ -e $visit ]] && is_second_visit=1 || is_second_visit=
: 2>/dev/null >"$visit"
real=
while IFS= read -r candidate; do
    [[ $candidate != "$home"/* ]] || continue
    real=$candidate
    [[ $is_second_visit ]] || break
    IFS= read -r -d '' -n 2 start <"$real"
    [[ $start == '#!' ]] || break
done < <(type -aP "$name")
if [[ ! $real ]]; then
    echo "$name: command not found" >&2
    exit 127
fi

# A runner that a test starts is part of that test, and is left as it is.
is_inside_a_runner() {
    local process=$PPID key value
    while ((process > 1)); do
        compgen -G "$home/reports/$process.*" >/dev/null && return 0
        while read -r key value && [[ $key != PPid: ]]; do :; done <"/proc/$process/status" || return 1
        process=$value
    done 2>/dev/null
    return 1
}

has_argument() {
    local argument pattern
    for argument in "${args[@]}"; do
        for pattern; do
            # shellcheck disable=SC2053
            [[ $argument != $pattern ]] || return 0
        done
    done
    return 1
}

# Removes the arguments that match a regular expression, each with a number that follows it.
drop_arguments() {
    local argument kept=() was_dropped=
    for argument in "${args[@]}"; do
        if [[ $argument =~ ^($1)$ ]]; then was_dropped=1 && continue; fi
        [[ $was_dropped && $argument =~ ^[0-9]+$ ]] || kept+=("$argument")
        was_dropped=
    done
    args=("${kept[@]}")
}

# Takes an index, and the arguments to put there.
insert() {
    args=("${args[@]:0:$1}" "${@:2}" "${args[@]:$1}")
}

# Ends with a runner's exit code. In a package's script a failure is recorded instead, so that the steps after
# an `&&` still run.
finish() {
    if (($1)) && [[ ${npm_lifecycle_script-} && $npm_lifecycle_script != *'||'* ]]; then
        printf '%s %s\036' "$1" "$npm_lifecycle_script" >>$home/reports/steps
        exit 0
    fi
    exit "$1"
}

run_to_its_end() {
    "$real" "${args[@]}"
    finish $?
}

# Runs the program, and copies what it prints into a report of this format.
run_and_copy() {
    : >"$report.$1"
    "$real" "${args[@]}" | tee "$report.$1"
    finish "${PIPESTATUS[0]}"
}

for_python() {
    [[ :${PYTHONPATH-}: == *:$home/python:* ]] || export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$home/python
}

for_cargo() {
    local index=0
    while [[ ${args[index]-} == [+-]* ]]; do ((index += 1)); done
    [[ ${args[index]-} == test || ${args[index]-} == t ]] || return
    ! has_argument --no-run --list --help -h '--format*' '--message-format*' || return
    drop_arguments '-q|--quiet|--no-?capture|--show-output|--no-fail-fast'
    index=0
    while [[ ${args[index]} == [+-]* ]]; do ((index += 1)); done
    insert $((index + 1)) --no-fail-fast
    # Cargo names each test binary on its other stream.
    : >"$report.libtest"
    "$real" "${args[@]}" 2>&1 | tee "$report.libtest"
    exit "${PIPESTATUS[0]}"
}

for_go() {
    [[ ${args[0]-} == test ]] && ! has_argument -c -list '-list=*' || return
    drop_arguments '--?failfast(=true)?'
    # A result from Go's cache would make a second run pointless.
    has_argument -count '-count=*' || insert 1 -count=1
    ! has_argument -json --json || run_and_copy go
    # What the events say is printed as it would be without them.
    local as_text='/^{/ { s/.*"Output":"\(.*\)".*/\1/; t decode; d; :decode
        s/\\n$//; s/\\t/\t/g; s/\\u003c/</g; s/\\u003e/>/g; s/\\u0026/\&/g; s/\\\(["\\]\)/\1/g }'
    has_argument -v || as_text+='; /^=== /d; /^ *--- PASS/d'
    insert 1 -json
    : >"$report.go"
    "$real" "${args[@]}" | tee "$report.go" | sed "$as_text"
    exit "${PIPESTATUS[0]}"
}

for_ctest() {
    ! has_argument -N '--show-only*' --version --help --build-and-test -S -D --output-junit || return
    [[ $("$real" --help) == *--output-junit* ]] || return
    drop_arguments --stop-on-failure
    : >"$report.junit"
    args+=(--output-junit "$report.junit")
}

for_bun() {
    [[ ${args[0]-} == test ]] && ! has_argument '--reporter*' || return
    drop_arguments '--bail(=.*)?'
    : >"$report.junit"
    insert 1 --reporter=junit "--reporter-outfile=$report.junit"
}

for_prove() {
    mkdir "$report.tap"
    export PERL_TEST_HARNESS_DUMP_TAP=$report.tap
}

# Takes the index at which options go.
for_node_runner() {
    local options="${args[*]} ${NODE_OPTIONS-}" version
    version=$("$real" --version)
    version=${version#v}
    ((${version%%.*} >= 20)) || return
    local added=("--test-reporter=$home/node.cjs" --test-reporter-destination=stdout)
    [[ $options == *--test-reporter-destination* ]] || added+=(--test-reporter-destination=stdout)
    if [[ $options != *--test-reporter* ]]; then
        ((${version%%.*} >= 23)) && added+=(--test-reporter=spec) || added+=(--test-reporter=tap)
    fi
    insert "$1" "${added[@]}"
    run_to_its_end
}

for_node() {
    ! has_argument --version --help --listTests --showConfig --clearCache || return
    local index=0
    while [[ ${args[index]-} == -* ]]; do
        case ${args[index]} in
        --test) for_node_runner 0; return ;;
        -r | --require | --import | --loader | --experimental-loader | -C | --conditions) ((index += 1)) ;;
        esac
        ((index += 1))
    done
    local script=${args[index]-} next=$((index + 1))
    case /$script in
    */jest | */bin/jest.js)
        ! has_argument '--outputFile*' || return
        drop_arguments '--bail(=.*)?|-b'
        : >"$report.jest"
        insert $next "--outputFile=$report.jest" --json --bail=0
        insert 0 "--require=$home/jest.cjs"
        run_to_its_end
        ;;
    */vitest | */vitest/vitest.mjs)
        ! has_argument '--outputFile' '--outputFile=*' '--outputFile.json*' bench list || return
        drop_arguments '--bail(=.*)?'
        : >"$report.jest"
        has_argument '--reporter*' || args+=(--reporter=default)
        args+=(--reporter=json "--outputFile.json=$report.jest" --bail=0)
        run_to_its_end
        ;;
    */mocha | */_mocha | */bin/mocha.js)
        drop_arguments '--bail|-b'
        insert $next --require "$home/mocha.cjs" --no-bail
        run_to_its_end
        ;;
    */ava | */ava/cli.js | */ava/entrypoints/cli.*js)
        drop_arguments '--fail-fast|--verbose|-v|--tap|-t'
        insert $next --tap --no-fail-fast
        run_and_copy ava
        ;;
    */yarn | */yarn.js | */yarn-*.cjs | */corepack) insert 0 --require "$home/yarn.cjs" ;;
    */borp | */borp/borp.js)
        has_argument '--reporter*' -r || args+=(--reporter spec)
        args+=(--reporter "$home/node.cjs")
        run_to_its_end
        ;;
    */tsx | */tsx/dist/cli.mjs) ! has_argument --test || for_node_runner $next ;;
    *) if [[ -f $script ]] && grep -q "['\"]node:test['\"]" -- "$script"; then for_node_runner 0; fi ;;
    esac
}

if [[ ! $is_second_visit && -d $home/reports ]] && ! is_inside_a_runner; then
    case $name in
    python | python3 | pytest) for_python ;;
    *) "for_$name" ;;
    esac
fi
exec "$real" "${args[@]}"
