name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      # Bubblewrap, Podman and Chromium all need them, and this machine is thrown away.
      - name: Allow user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test

      - name: Install the package, and run the demo under Ubuntu's own restriction
        run: |
          shellcheck packaging/debian/{postinst,prerm,postrm}
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=1
          sudo apt-get install -y "$(scripts/deb target/debug/pullwright)"
          cd "$RUNNER_TEMP"
          pullwright demo
      - name: Start the service, and ask it whether its sandbox works
        run: |
          token=$(openssl rand -hex 32)
          echo "PULLWRIGHT_TOKEN=$token" | sudo tee --append /etc/pullwright/env >/dev/null
          sudo systemctl start pullwright
          curl --fail --retry 10 --retry-connrefused --oauth2-bearer "$token" http://127.0.0.1:3000/api/setup |
            jq --exit-status '.findings[] | select(.part == "sandbox") | .health == "good"'
          sudo apt-get purge -y pullwright
