version: "2"

run:
  tests: true
  build-tags: [integration]

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - exhaustive
    - gocritic
    - govet
    - ineffassign
    - lll
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - staticcheck
    - unconvert
    - unparam
    - unused
  exclusions:
    presets:
      # Close, Flush, Remove and printing. Code that writes a file checks its Close or Sync anyway.
      - std-error-handling
    rules:
      # A struct tag cannot be broken.
      - linters: [lll]
        source: '`(json|query|header|yaml):"'
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocritic:
      disable-all: true
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/internal/testenv/lint/rules.go
          failOn: all
    lll:
      line-length: 140
    nolintlint:
      allow-unused: true # some are for another platform
      require-explanation: true
      require-specific: true
    # The walls between packages. Tests may reach across them to assemble real parts.
    depguard:
      rules:
        runners-have-no-database:
          files: ["**/internal/runner/**", "**/internal/connector/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/store
              desc: runners and connectors know the server only through its messages
            - pkg: github.com/belay/belay/internal/control
              desc: runners and connectors know the server only through its messages
        connectors-know-no-runner:
          files: ["**/internal/connector/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/runner
              desc: what connectors share with runners belongs in proc or wire
        rules-know-no-server:
          files: ["**/internal/control/**", "!$test"]
          deny:
            - pkg: github.com/belay/belay/internal/server
              desc: control is handed what it needs of the server at wiring time
        # Each of the foundations imports only those that follow it, and the leaves.
        store:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          deny: &belay
            - pkg: github.com/belay/belay/internal/
              desc: a foundation imports nothing above it
          allow:
            - &store github.com/belay/belay/internal/store
            - &blob github.com/belay/belay/internal/blob
            - &wire github.com/belay/belay/internal/wire
            - &bundle github.com/belay/belay/internal/bundle
            - &manifest github.com/belay/belay/internal/manifest
            - &proc github.com/belay/belay/internal/proc
            - &awake github.com/belay/belay/internal/awake
            - &enum github.com/belay/belay/internal/enum
            - &jsonx github.com/belay/belay/internal/jsonx
            - &textfile github.com/belay/belay/internal/textfile
            - &stringx github.com/belay/belay/internal/stringx
            - &ptr github.com/belay/belay/internal/ptr
            - &fault github.com/belay/belay/internal/fault
        blob:
          files: ["**/internal/blob/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow: [*blob, *wire, *bundle, *manifest, *proc, *awake, *enum, *jsonx, *textfile, *stringx, *ptr, *fault]
        wire:
          files: ["**/internal/wire/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow: [*wire, *bundle, *manifest, *proc, *awake, *enum, *jsonx, *textfile, *stringx, *ptr, *fault]
        bundle:
          files: ["**/internal/bundle/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow: [*bundle, *manifest, *proc, *awake, *enum, *jsonx, *textfile, *stringx, *ptr, *fault]
        manifest:
          files: ["**/internal/manifest/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow: [*manifest, *proc, *awake, *enum, *jsonx, *textfile, *stringx, *ptr, *fault]
        proc:
          files: ["**/internal/proc/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow: [*proc, *awake, *enum, *jsonx, *textfile, *stringx, *ptr, *fault]
        leaves:
          files: ["**/internal/{awake,enum,jsonx,textfile,stringx,ptr,fault}/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow: [*awake, *enum, *jsonx, *textfile, *stringx, *ptr, *fault]

formatters:
  enable:
    - gci
    - gofumpt
  settings:
    gci:
      sections: [standard, default, localmodule]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
