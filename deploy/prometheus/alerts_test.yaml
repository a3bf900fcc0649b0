# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: Each alert fires
    interval: 1m
    input_series:
      - {series: 'up{job="shop", instance="dead"}', values: 1 0x15}
      - {series: 'sluice_ready{job="shop", instance="dead"}', values: 1 stale}
      - {series: 'sluice_ready{job="shop", instance="a"}', values: 0x15}
      - {series: 'sluice_fallback_rules{job="shop", instance="b"}', values: 1x15}
      - {series: 'sluice_release_problem{job="shop", instance="b"}', values: 1x15}
      - {series: 'sluice_console_connected{job="shop", instance="b"}', values: 1 0x15}
      - {series: 'sluice_token_refused{job="shop", instance="a"}', values: 1x15}
      - {series: 'sluice_rule_state{job="shop", instance="b", rule="total", state="degraded"}', values: 1x15}
      - {series: 'sluice_breaker_state{job="shop", instance="b", rule="bank"}', values: 2 1 2 2 1 2 2 1 2 2 1 2 2 1 2 2}
      - {series: 'sluice_requests_total{job="shop", instance="b", resource="*", result="pass"}', values: 0+700x15}
      - {series: 'sluice_requests_total{job="shop", instance="b", resource="*", result="block"}', values: 0+300x15}
      - {series: 'sluice_request_duration_seconds_count{job="shop", instance="b", resource="*"}', values: 0+700x15}
      - {series: 'sluice_errors_total{job="shop", instance="b", resource="*"}', values: 0+70x15}
      - {series: 'sluice_console_apps{job="console"}', values: 1 stale}
      - {series: 'sluice_console_troubles{job="console", condition="redis-differs"}', values: 1x15}
      - {series: 'sluice_console_tokens_expiring{job="console"}', values: 1x15}
      - {series: 'sluice_console_alert_channels_failing{job="console"}', values: 1x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SluiceInstanceDown"}', value: 1}
          - {labels: '{alertname="SluiceInstanceNotReady"}', value: 1}
          - {labels: '{alertname="SluiceOnFallbackRules"}', value: 1}
          - {labels: '{alertname="SluiceReleaseProblem"}', value: 1}
          - {labels: '{alertname="SluiceConsoleLinkDown"}', value: 1}
          - {labels: '{alertname="SluiceTokenRefused"}', value: 1}
          - {labels: '{alertname="SluiceLimitDegraded"}', value: 1}
          - {labels: '{alertname="SluiceBreakerOpen"}', value: 1}
          - {labels: '{alertname="SluiceManyRefusals"}', value: 1}
          - {labels: '{alertname="SluiceManyErrors"}', value: 1}
          - {labels: '{alertname="SluiceConsoleDown"}', value: 1}
          - {labels: '{alertname="SluiceTrouble"}', value: 1}
          - {labels: '{alertname="SluiceTokenExpiring"}', value: 1}
          - {labels: '{alertname="SluiceAlertsNotDelivered"}', value: 1}
    alert_rule_test:
      - alertname: SluiceManyRefusals
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations: {summary: shop refuses 30% of its requests.}

  - name: None fires on an ordinary day, on which a pod is replaced
    interval: 1m
    input_series:
      - {series: 'up{job="shop", instance="old"}', values: 1 1 1 0 stale}
      - {series: 'sluice_ready{job="shop", instance="old"}', values: 1 1 0 stale}
      - {series: 'sluice_console_connected{job="shop", instance="old"}', values: 1 1 1 stale}
      - {series: 'up{job="shop", instance="new"}', values: _ 0 1x13}
      - {series: 'sluice_ready{job="shop", instance="new"}', values: _ _ 0 1x12}
      - {series: 'sluice_fallback_rules{job="shop", instance="new"}', values: _ _ 1 0x12}
      - {series: 'sluice_release_problem{job="shop", instance="new"}', values: _ _ 0x13}
      - {series: 'sluice_breaker_state{job="shop", instance="new", rule="bank"}', values: _ _ 0 2 0x11}
      - {series: 'sluice_rule_state{job="shop", instance="new", rule="total", state="split"}', values: 1x15}
      - {series: 'sluice_requests_total{job="shop", instance="new", resource="*", result="pass"}', values: 0+900x15}
      - {series: 'sluice_requests_total{job="shop", instance="new", resource="*", result="block"}', values: 0+100x15}
      - {series: 'sluice_request_duration_seconds_count{job="shop", instance="new", resource="*"}', values: 0+900x15}
      - {series: 'sluice_errors_total{job="shop", instance="new", resource="*"}', values: 0+9x15}
      - {series: 'sluice_requests_total{job="idle", instance="c", resource="*", result="block"}', values: 0+1x15}
      - {series: 'sluice_console_connected{job="on-a-file", instance="d"}', values: 0x15}
      - {series: 'up{job="not-sluice", instance="e"}', values: 0x15}
      - {series: 'sluice_console_apps{job="console"}', values: 1x15}
      - {series: 'sluice_console_troubles{job="console", condition="instance-lost"}', values: 0 0 0 1 0x11}
      - {series: 'sluice_console_alert_channels_failing{job="console"}', values: 0x15}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[15m])
        eval_time: 15m
        exp_samples: []
