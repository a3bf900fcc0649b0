# Alert rules for Prometheus. They take each job for one app; docs/guides/monitoring.md has the scrape configuration.
groups:
  - name: sluice-instances
    rules:
      - alert: SluiceInstanceDown
        expr: up == 0 and on (job, instance) last_over_time(sluice_ready[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} does not answer."
      - alert: SluiceInstanceNotReady
        expr: sluice_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} is not ready, and its /readyz says why."
      - alert: SluiceOnFallbackRules
        expr: sum by (job) (sluice_fallback_rules) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Instances of {{ $labels.job }} on fallback rules: {{ $value }}."
      - alert: SluiceReleaseProblem
        expr: sum by (job) (sluice_release_problem) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Instances of {{ $labels.job }} that ignore a release, or cannot save it: {{ $value }}."
      - alert: SluiceConsoleLinkDown
        # An instance that has no console is not meant to be connected.
        expr: sum by (job) (1 - sluice_console_connected and max_over_time(sluice_console_connected[1d]) == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Instances of {{ $labels.job }} that have lost their console: {{ $value }}."
      - alert: SluiceTokenRefused
        # A new pod whose token never worked has lost no link, and no console lists it.
        expr: sum by (job) (sluice_token_refused) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Instances of {{ $labels.job }} whose token is revoked, expired or wrong: {{ $value }}."
      - alert: SluiceLimitDegraded
        expr: sum by (job, rule) (sluice_rule_state{state="degraded"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rule }} of {{ $labels.job }} is not exact: Redis is away, or its keys have overflowed."
      - alert: SluiceBreakerOpen
        expr: max by (job, rule) (sluice_breaker_state) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The breaker {{ $labels.rule }} of {{ $labels.job }} stays open."
      - alert: SluiceManyRefusals
        expr: |
          sum by (job) (rate(sluice_requests_total{resource="*", result="block"}[5m]))
            / (sum by (job) (rate(sluice_requests_total{resource="*"}[5m])) > 1) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refuses {{ $value | humanizePercentage }} of its requests."
      - alert: SluiceManyErrors
        expr: |
          sum by (job) (rate(sluice_errors_total{resource="*"}[5m]))
            / (sum by (job) (rate(sluice_request_duration_seconds_count{resource="*"}[5m])) > 1) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests that {{ $labels.job }} admits fail."
  - name: sluice-consoles
    rules:
      - alert: SluiceConsoleDown
        # A scrape also fails while the database is away, and when its token is refused.
        expr: absent(sluice_console_apps)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No console answers, so rules cannot be changed and Sluice's own alerts are not sent."
      - alert: SluiceTrouble
        # Open breakers and degraded limits have their own alerts, which name the rule.
        expr: max by (condition) (sluice_console_troubles{condition!~"breaker-open|degraded"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The console's overview lists {{ $labels.condition }}."
      - alert: SluiceTokenExpiring
        expr: max(sluice_console_tokens_expiring) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A token that is in use expires soon, and `sluice tokens` shows which."
      - alert: SluiceAlertsNotDelivered
        expr: max(sluice_console_alert_channels_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A channel does not take Sluice's alerts, and the Channels page says why."
