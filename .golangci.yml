version: "2"

run:
  timeout: 15m
  build-tags: [interop]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go$, linters: [bodyclose]}
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unreachable-code
        - name: var-naming
        - name: waitgroup-by-value
    depguard:
      rules:
        nacos-sdk:
          list-mode: lax
          files: ["!${config-path}/internal/nacos/**"]
          deny: [{pkg: github.com/nacos-group, desc: go through internal/nacos}]
        sql:
          list-mode: lax
          files: ["!${config-path}/internal/store/**", "!${config-path}/test/**", "!$test"]
          deny: [{pkg: github.com/jackc/pgx, desc: SQL belongs in internal/store}]
        guard-core:
          list-mode: lax
          files: ["${config-path}/guard/*.go", "!$test"]
          deny:
            - {pkg: github.com/sluice-gateway/sluice/internal/nacos, desc: keep it in an opt-in package below guard}
            - {pkg: github.com/sluice-gateway/sluice/internal/cluster, desc: keep it in an opt-in package below guard}
            - {pkg: google.golang.org/grpc, desc: keep it in an opt-in package below guard}

        # The layers: of this module, each folder imports only what it lists.
        rules:
          list-mode: lax
          files: ["${config-path}/internal/rules/**", "!$test"]
          deny: &ours [{pkg: github.com/sluice-gateway/sluice/, desc: not a layer that this folder may use}]
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
        limit:
          list-mode: lax
          files: ["${config-path}/internal/limit/**", "!$test"]
          deny: *ours
        leaves:
          list-mode: lax
          files: ["${config-path}/internal/fault/**", "${config-path}/internal/pemfile/**", "${config-path}/internal/request/**", "!$test"]
          deny: *ours
        nacos:
          list-mode: lax
          files: ["${config-path}/internal/nacos/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/nacos
        wire:
          list-mode: lax
          files: ["${config-path}/internal/wire/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
        record:
          list-mode: lax
          files: ["${config-path}/internal/record/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
        engine:
          list-mode: lax
          files: ["${config-path}/internal/engine/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/limit
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/engine
        cluster:
          list-mode: lax
          files: ["${config-path}/internal/cluster/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/limit
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/engine
            - github.com/sluice-gateway/sluice/internal/pemfile
            - github.com/sluice-gateway/sluice/internal/cluster
        agent:
          list-mode: lax
          files: ["${config-path}/internal/agent/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/limit
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/engine
            - github.com/sluice-gateway/sluice/internal/pemfile
            - github.com/sluice-gateway/sluice/internal/agent
        guard:
          list-mode: lax
          files: ["${config-path}/guard/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/limit
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/engine
            - github.com/sluice-gateway/sluice/internal/agent
            - github.com/sluice-gateway/sluice/internal/cluster
            - github.com/sluice-gateway/sluice/internal/nacos
            - github.com/sluice-gateway/sluice/guard
        store:
          list-mode: lax
          files: ["${config-path}/internal/store/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/store
            - github.com/sluice-gateway/sluice/migrations
        auth:
          list-mode: lax
          files: ["${config-path}/internal/auth/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/store
        traffic:
          list-mode: lax
          files: ["${config-path}/internal/traffic/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/store
            - github.com/sluice-gateway/sluice/internal/traffic
        alert:
          list-mode: lax
          files: ["${config-path}/internal/alert/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/store
            - github.com/sluice-gateway/sluice/internal/auth
            - github.com/sluice-gateway/sluice/internal/traffic
        replay:
          list-mode: lax
          files: ["${config-path}/internal/replay/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/engine
        tuning:
          list-mode: lax
          files: ["${config-path}/internal/tuning/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/engine
        control:
          list-mode: lax
          files: ["${config-path}/internal/control/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/limit
            - github.com/sluice-gateway/sluice/internal/engine
            - github.com/sluice-gateway/sluice/internal/cluster
            - github.com/sluice-gateway/sluice/internal/nacos
            - github.com/sluice-gateway/sluice/internal/store
            - github.com/sluice-gateway/sluice/internal/auth
            - github.com/sluice-gateway/sluice/internal/traffic
            - github.com/sluice-gateway/sluice/internal/alert
            - github.com/sluice-gateway/sluice/internal/tuning
            - github.com/sluice-gateway/sluice/internal/control
        client:
          list-mode: lax
          files: ["${config-path}/internal/client/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/fault
        web:
          list-mode: lax
          files: ["${config-path}/web/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/control
            - github.com/sluice-gateway/sluice/internal/traffic
            - github.com/sluice-gateway/sluice/internal/auth
            - github.com/sluice-gateway/sluice/internal/alert
            - github.com/sluice-gateway/sluice/ui
        ui:
          list-mode: lax
          files: ["${config-path}/ui/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/record
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/ui

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
