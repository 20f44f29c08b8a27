name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # by the release workflow

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    # .ci/install takes postgresql-15 and chromium from Debian 12, and Ubuntu has neither package.
    container:
      image: debian:12
      # Tests wait for killed processes to be reaped, and Chromium needs more shared memory than the default.
      options: --init --shm-size 1g
    steps:
      # Before the checkout, which makes no repository without git. The race detector needs a C compiler.
      - name: Install what .ci/install expects
        env:
          DEBIAN_FRONTEND: noninteractive
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends build-essential ca-certificates curl git openssh-client openssl procps python3
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # .ci/installed clones the checkout, and .ci/dist reads its tags
          persist-credentials: false
      - name: Own the checkout, since git refuses another user's
        run: chown -R "$(id -u):$(id -g)" "$GITHUB_WORKSPACE"
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache-dependency-path: |
            go.sum
            tools/go.sum
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
          post-cleanup: none
      - run: bash .ci/run
