# shellcheck shell=bash
# Installs what the other scripts need, or says exactly what to install.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=$(cd "$root" && realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")
export PULLWRIGHT_BINARIES=$target/debug
PATH=$PATH:$HOME/.cargo/bin

fail() {
    echo "$*" >&2
    exit 2
}

# Runs the function that it names when the script ends, before those that were named earlier.
at_exit() {
    exit_functions="$1; ${exit_functions:-}"
    trap 'eval "$exit_functions"' EXIT
}

# Each argument is PROGRAM:DEBIAN_PACKAGE.
need() {
    local pair missing=() sudo=()
    for pair; do command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}"); done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo --non-interactive)
    if ! command -v apt-get >/dev/null || ! "${sudo[@]}" true 2>/dev/null; then
        fail "Install these packages, then try again. On Debian or Ubuntu: sudo apt-get install ${missing[*]}"
    fi
    "${sudo[@]}" apt-get update -qq >&2
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_node() {
    need node:nodejs npm:npm
    printf '%s\n' v20.19 "$(node --version)" | sort -C -V ||
        fail "The web page needs Node.js 20.19 or later, and this is $(node --version). Install it from https://nodejs.org"
}

# The vendors' CLIs, the page's tools and a browser.
need_test_packages() {
    need_node
    need chromium:chromium
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund
    # A release build installs only what it needs, so a fresh folder can still lack the tests' tools.
    [[ -e web/node_modules/.bin/playwright && web/node_modules/.package-lock.json -nt web/package-lock.json ]] ||
        npm --prefix web ci --no-audit --no-fund
}

need_rust() {
    local wanted found
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
    found=$(cargo --version 2>/dev/null | cut -d ' ' -f 2) || true
    printf '%s\n' "$wanted" "${found:-0}" | sort -C -V ||
        fail "Pullwright needs Rust $wanted or later. Install it from https://rustup.rs, or run: rustup update"
}

[[ $(uname) == Linux ]] || fail "Pullwright's sandbox needs Linux."
need_rust
need git:git bwrap:bubblewrap cc:build-essential
