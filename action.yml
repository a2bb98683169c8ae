name: Pullwright
description: Turns an issue into a pull request that carries its own proof, and proves other pull requests.
branding:
  icon: git-pull-request
  color: green

inputs:
  github_token:
    description: The token to act with. Pull requests that the default one opens start no CI.
    default: ${{ github.token }}
  version:
    description: The release to run, such as v0.1.0. By default, the one after the @ in `uses`, or else the latest.
    default: ""

outputs:
  pr_url:
    description: The pull request that was opened or added to.
    value: ${{ steps.run.outputs.pr_url }}
  verdict:
    description: proven, passing, untested or failing.
    value: ${{ steps.run.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Install bubblewrap and Pullwright
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        SOURCE: ${{ github.action_repository }}
        VERSION: ${{ inputs.version || github.action_ref }}
      run: |
        if ! command -v bwrap >/dev/null; then
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
        fi
        # Ubuntu 24.04 keeps user namespaces from programs that have no AppArmor profile.
        if [[ $RUNNER_ENVIRONMENT == github-hosted && -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]]; then
          sudo sysctl --quiet kernel.apparmor_restrict_unprivileged_userns=0
        fi
        mkdir -p "$RUNNER_TEMP/pullwright"
        cd "$RUNNER_TEMP/pullwright"
        [[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+ ]] || VERSION=$(gh release view --repo "$SOURCE" --json tagName --jq .tagName)
        archive=pullwright-$VERSION-linux-$(uname -m).tar.gz
        gh release download "$VERSION" --repo "$SOURCE" --pattern "$archive" --pattern SHA256SUMS --clobber
        sha256sum --check --ignore-missing --quiet SHA256SUMS
        tar --extract --file "$archive" pullwright

    - id: run
      name: Run Pullwright
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.github_token }}
      run: '"$RUNNER_TEMP/pullwright/pullwright" action'

    - name: Attach the change that was not published
      if: always() && steps.run.outputs.patch != ''
      uses: actions/upload-artifact@v5
      with:
        name: pullwright-patch
        path: ${{ steps.run.outputs.patch }}
        overwrite: true
