version: "2"

run:
  timeout: 15m
  build-tags: [envoy, interop]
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
          files: ["!${config-path}/internal/console/store/**", "!${config-path}/test/**", "!$test"]
          deny: [{pkg: github.com/jackc/pgx, desc: SQL belongs in internal/console/store}]
        guard-core:
          list-mode: lax
          files: ["${config-path}/guard/*.go", "!$test"]
          deny:
            - {pkg: github.com/sluice-gateway/sluice/internal/nacos, desc: keep it in an opt-in package below guard}
            - {pkg: github.com/sluice-gateway/sluice/internal/agent/ledger, desc: keep it in an opt-in package below guard}
            - {pkg: google.golang.org/grpc, desc: keep it in an opt-in package below guard}

        # The layers: of this module, each folder imports only what it lists.
        rules:
          list-mode: lax
          files: ["${config-path}/internal/rules/**", "!$test"]
          deny: &ours [{pkg: github.com/sluice-gateway/sluice/, desc: not a layer that this folder may use}]
          allow:
            - github.com/sluice-gateway/sluice/internal/calendar
            - github.com/sluice-gateway/sluice/internal/rules
        leaves:
          list-mode: lax
          files:
            - "${config-path}/internal/limit/**"
            - "${config-path}/internal/request/**"
            - "${config-path}/internal/fault/**"
            - "${config-path}/internal/pemfile/**"
            - "${config-path}/internal/token/**"
            - "${config-path}/internal/calendar/**"
            - "!$test"
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/calendar
            - github.com/sluice-gateway/sluice/internal/limit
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
        engine:
          list-mode: lax
          files: ["${config-path}/internal/engine/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/limit
            - github.com/sluice-gateway/sluice/internal/token
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/wire
        replay:
          list-mode: lax
          files: ["${config-path}/internal/replay/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/engine
        api:
          list-mode: lax
          files: ["${config-path}/internal/api/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api
        # An instance and the console never import each other.
        agent:
          list-mode: lax
          files: ["${config-path}/internal/agent/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/limit
            - github.com/sluice-gateway/sluice/internal/token
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/wire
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
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/engine
            - github.com/sluice-gateway/sluice/internal/agent
            - github.com/sluice-gateway/sluice/internal/nacos
            - github.com/sluice-gateway/sluice/guard
        console:
          list-mode: lax
          files: ["${config-path}/internal/console/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/calendar
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api/record
            - github.com/sluice-gateway/sluice/internal/token
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/engine
            - github.com/sluice-gateway/sluice/internal/nacos
            - github.com/sluice-gateway/sluice/internal/console
            - github.com/sluice-gateway/sluice/migrations
        store:
          list-mode: lax
          files: ["${config-path}/internal/console/store/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api/record
            - github.com/sluice-gateway/sluice/internal/console/store
            - github.com/sluice-gateway/sluice/migrations
        auth:
          list-mode: lax
          files: ["${config-path}/internal/console/auth/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api/record
            - github.com/sluice-gateway/sluice/internal/console/store
        traffic:
          list-mode: lax
          files: ["${config-path}/internal/console/traffic/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api/record
            - github.com/sluice-gateway/sluice/internal/console/store
            - github.com/sluice-gateway/sluice/internal/console/traffic
        alert:
          list-mode: lax
          files: ["${config-path}/internal/console/alert/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api/record
            - github.com/sluice-gateway/sluice/internal/console/store
            - github.com/sluice-gateway/sluice/internal/console/auth
            - github.com/sluice-gateway/sluice/internal/console/loop
            - github.com/sluice-gateway/sluice/internal/console/traffic
        tuning:
          list-mode: lax
          files: ["${config-path}/internal/console/tuning/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/calendar
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api/record
            - github.com/sluice-gateway/sluice/internal/request
            - github.com/sluice-gateway/sluice/internal/engine
        web:
          list-mode: lax
          files: ["${config-path}/web/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api
            - github.com/sluice-gateway/sluice/internal/console/control
            - github.com/sluice-gateway/sluice/internal/console/insight
            - github.com/sluice-gateway/sluice/internal/console/uplink
            - github.com/sluice-gateway/sluice/internal/console/traffic
            - github.com/sluice-gateway/sluice/internal/console/auth
            - github.com/sluice-gateway/sluice/internal/console/alert
            - github.com/sluice-gateway/sluice/ui
        ui:
          list-mode: lax
          files: ["${config-path}/ui/**", "!$test"]
          deny: *ours
          allow:
            - github.com/sluice-gateway/sluice/internal/rules
            - github.com/sluice-gateway/sluice/internal/wire
            - github.com/sluice-gateway/sluice/internal/fault
            - github.com/sluice-gateway/sluice/internal/api/record
            - github.com/sluice-gateway/sluice/ui
        control:
          list-mode: lax
          files: ["${config-path}/internal/console/control/**", "!$test"]
          deny: [{pkg: github.com/sluice-gateway/sluice/internal/console/insight, desc: "views read from control, never the reverse"}]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
