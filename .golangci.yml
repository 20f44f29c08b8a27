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
    - govet
    - ineffassign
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
  settings:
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
        # Each of the foundations imports only those that follow it.
        store:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          deny: &belay
            - pkg: github.com/belay/belay/internal/
              desc: a foundation imports nothing above it
          allow:
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/blob
            - github.com/belay/belay/internal/wire
            - github.com/belay/belay/internal/bundle
            - github.com/belay/belay/internal/manifest
            - github.com/belay/belay/internal/proc
            - github.com/belay/belay/internal/fault
        blob:
          files: ["**/internal/blob/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow:
            - github.com/belay/belay/internal/blob
            - github.com/belay/belay/internal/wire
            - github.com/belay/belay/internal/bundle
            - github.com/belay/belay/internal/manifest
            - github.com/belay/belay/internal/proc
            - github.com/belay/belay/internal/fault
        wire:
          files: ["**/internal/wire/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow:
            - github.com/belay/belay/internal/wire
            - github.com/belay/belay/internal/bundle
            - github.com/belay/belay/internal/manifest
            - github.com/belay/belay/internal/proc
            - github.com/belay/belay/internal/fault
        bundle:
          files: ["**/internal/bundle/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow:
            - github.com/belay/belay/internal/bundle
            - github.com/belay/belay/internal/manifest
            - github.com/belay/belay/internal/proc
            - github.com/belay/belay/internal/fault
        manifest:
          files: ["**/internal/manifest/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow:
            - github.com/belay/belay/internal/manifest
            - github.com/belay/belay/internal/proc
            - github.com/belay/belay/internal/fault
        proc:
          files: ["**/internal/proc/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow:
            - github.com/belay/belay/internal/awake
            - github.com/belay/belay/internal/proc
            - github.com/belay/belay/internal/fault
        fault:
          files: ["**/internal/fault/**", "!$test"]
          list-mode: lax
          deny: *belay
          allow:
            - github.com/belay/belay/internal/fault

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
