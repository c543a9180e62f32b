# For `promtool test rules`. Each test is named for its alert, which must fire for the instance
# "bad" and no other; nor may any other alert fire. Samples are a minute apart.
rule_files: [../../../framework/admin/monitoring/alerts.yaml]
tests:
  - name: TandemCallsFailing
    interval: 1m
    input_series:
      - {series: 'tandem_calls_total{instance="bad", side="provider", code="OK"}', values: 0+90x20}
      - {series: 'tandem_calls_total{instance="bad", side="provider", code="INTERNAL"}', values: 0+10x20}
      - {series: 'tandem_calls_total{instance="mostly-well", side="provider", code="OK"}', values: 0+960x20}
      - {series: 'tandem_calls_total{instance="mostly-well", side="provider", code="INTERNAL"}', values: 0+40x20}
      - {series: 'tandem_calls_total{instance="answers", side="provider", code="NOT_FOUND"}', values: 0+100x20}
      - {series: 'tandem_calls_total{instance="rare", side="consumer", code="UNAVAILABLE"}', values: 0+1x20}
      - {series: 'tandem_calls_total{instance="burst", side="consumer", code="UNAVAILABLE"}', values: 0x14 900x5}
      - {series: 'tandem_calls_total{instance="idle", side="provider", code="INTERNAL"}', values: 70x20}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemCallsFailing", instance="bad"}', value: 1}]

  - name: TandemCallsTimingOut
    interval: 1m
    input_series:
      - {series: 'tandem_calls_total{instance="bad", side="consumer", code="OK"}', values: 0+90x20}
      - {series: 'tandem_calls_total{instance="bad", side="consumer", code="DEADLINE_EXCEEDED"}', values: 0+10x20}
      - {series: 'tandem_calls_total{instance="mostly-well", side="consumer", code="OK"}', values: 0+960x20}
      - {series: 'tandem_calls_total{instance="mostly-well", side="consumer", code="DEADLINE_EXCEEDED"}', values: 0+40x20}
      - {series: 'tandem_calls_total{instance="rare", side="consumer", code="DEADLINE_EXCEEDED"}', values: 0+1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemCallsTimingOut", instance="bad"}', value: 1}]

  - name: TandemCallsLate
    interval: 1m
    input_series:
      - {series: 'tandem_calls_late_total{instance="bad", side="provider"}', values: 0+10x20}
      - {series: 'tandem_calls_total{instance="bad", side="provider", code="OK"}', values: 5x20}
      - {series: 'tandem_calls_late_total{instance="mostly-well", side="provider"}', values: 0+10x20}
      - {series: 'tandem_calls_total{instance="mostly-well", side="provider", code="OK"}', values: 0+1000x20}
      - {series: 'tandem_calls_late_total{instance="idle", side="provider"}', values: 5x20}
      - {series: 'tandem_calls_total{instance="idle", side="provider", code="OK"}', values: 5x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemCallsLate", instance="bad"}', value: 1}]

  - name: TandemCallsRefused
    interval: 1m
    input_series:
      - {series: 'tandem_calls_refused_total{instance="bad"}', values: 0+10x20}
      - {series: 'tandem_calls_refused_total{instance="rare"}', values: 0+1x20}
      - {series: 'tandem_calls_refused_total{instance="burst"}', values: 0x14 900x5}
      - {series: 'tandem_calls_refused_total{instance="idle"}', values: 70x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemCallsRefused", instance="bad"}', value: 1}]

  - name: TandemCallsExpiring
    interval: 1m
    input_series:
      - {series: 'tandem_calls_expired_total{instance="bad"}', values: 0+10x20}
      - {series: 'tandem_calls_expired_total{instance="rare"}', values: 0+1x20}
      - {series: 'tandem_calls_expired_total{instance="burst"}', values: 0x14 900x5}
      - {series: 'tandem_calls_expired_total{instance="idle"}', values: 70x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemCallsExpiring", instance="bad"}', value: 1}]

  - name: TandemQueueWaitHigh
    interval: 1m
    input_series:
      - {series: 'tandem_call_wait_seconds_bucket{instance="bad", le="0.1"}', values: 0+900x20}
      - {series: 'tandem_call_wait_seconds_bucket{instance="bad", le="1"}', values: 0+1000x20}
      - {series: 'tandem_call_wait_seconds_bucket{instance="bad", le="+Inf"}', values: 0+1000x20}
      - {series: 'tandem_call_wait_seconds_bucket{instance="mostly-well", le="0.1"}', values: 0+995x20}
      - {series: 'tandem_call_wait_seconds_bucket{instance="mostly-well", le="1"}', values: 0+1000x20}
      - {series: 'tandem_call_wait_seconds_bucket{instance="mostly-well", le="+Inf"}', values: 0+1000x20}
      - {series: 'tandem_call_wait_seconds_bucket{instance="idle", le="0.1"}', values: 9x20}
      - {series: 'tandem_call_wait_seconds_bucket{instance="idle", le="1"}', values: 9x20}
      - {series: 'tandem_call_wait_seconds_bucket{instance="idle", le="+Inf"}', values: 9x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemQueueWaitHigh", instance="bad"}', value: 1}]

  - name: TandemInstanceDown
    interval: 1m
    input_series:
      - {series: 'tandem_online{instance="bad"}', values: 1x5 stale}
      - {series: 'up{instance="bad"}', values: 1x5 0x14}
      - {series: 'tandem_online{instance="offline"}', values: 1x4 0 stale}
      - {series: 'up{instance="offline"}', values: 1x5 0x14}
      - {series: 'tandem_online{instance="restarting"}', values: 1x18 stale}
      - {series: 'up{instance="restarting"}', values: 1x18 0x1}
      - {series: 'up{instance="not-tandem"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemInstanceDown", instance="bad"}', value: 1}]

  - name: TandemPoolSaturated
    interval: 1m
    input_series:
      - {series: 'dubbo_thread_pool_active_size{instance="bad", pid="7"}', values: 195x20}
      - {series: 'tandem_pool_thread_limit{instance="bad"}', values: 200x20}
      - {series: 'dubbo_thread_pool_active_size{instance="busy", pid="7"}', values: 170x20}
      - {series: 'tandem_pool_thread_limit{instance="busy"}', values: 200x20}
      - {series: 'dubbo_thread_pool_active_size{instance="no-limit-known", pid="7"}', values: 5x20}
      - {series: 'tandem_pool_thread_limit{instance="no-limit-known"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemPoolSaturated", instance="bad"}', value: 1}]

  - name: TandemMemoryShort
    interval: 1m
    input_series:
      - {series: 'tandem_incidents_ongoing{instance="bad", kind="memory"}', values: 1x20}
      - {series: 'tandem_incidents_ongoing{instance="brief", kind="memory"}', values: 0x17 1x2}
      - {series: 'tandem_incidents_ongoing{instance="other", kind="pool"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemMemoryShort", instance="bad"}', value: 1}]

  - name: TandemSpansDropped
    interval: 1m
    input_series:
      - {series: 'tandem_spans_dropped_total{instance="bad"}', values: 0+10x20}
      - {series: 'tandem_spans_dropped_total{instance="burst"}', values: 0x14 900x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemSpansDropped", instance="bad"}', value: 1}]

  - name: TandemNoProvider
    interval: 1m
    input_series:
      - {series: 'tandem_providers{instance="bad", state="up"}', values: 0x20}
      - {series: 'tandem_providers{instance="offline", state="up"}', values: 0x20}
      - {series: 'tandem_providers{instance="brief", state="up"}', values: 1x19 0}
      - {series: 'tandem_online{instance="bad"}', values: 1x20}
      - {series: 'tandem_online{instance="offline"}', values: 0x20}
      - {series: 'tandem_online{instance="brief"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemNoProvider", instance="bad"}', value: 1}]

  - name: TandemProvidersUnhealthy
    interval: 1m
    input_series:
      - {series: 'tandem_providers{instance="bad", state="up"}', values: 3x20}
      - {series: 'tandem_providers{instance="bad", state="down"}', values: 1x20}
      - {series: 'tandem_providers{instance="bad", state="set aside"}', values: 1x20}
      - {series: 'tandem_providers{instance="mostly-well", state="up"}', values: 4x20}
      - {series: 'tandem_providers{instance="mostly-well", state="down"}', values: 1x20}
      - {series: 'tandem_providers{instance="offline", state="up"}', values: 1x20}
      - {series: 'tandem_providers{instance="offline", state="down"}', values: 4x20}
      - {series: 'tandem_online{instance="bad"}', values: 1x20}
      - {series: 'tandem_online{instance="mostly-well"}', values: 1x20}
      - {series: 'tandem_online{instance="offline"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemProvidersUnhealthy", instance="bad"}', value: 1}]

  - name: TandemProvidersStale
    interval: 1m
    input_series:
      - {series: 'tandem_providers_stale{instance="bad"}', values: 1x20}
      - {series: 'tandem_providers_stale{instance="offline"}', values: 1x20}
      - {series: 'tandem_providers_stale{instance="brief"}', values: 0x17 1x2}
      - {series: 'tandem_online{instance="bad"}', values: 1x20}
      - {series: 'tandem_online{instance="offline"}', values: 0x20}
      - {series: 'tandem_online{instance="brief"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemProvidersStale", instance="bad"}', value: 1}]

  - name: TandemRegistryUnreachable
    interval: 1m
    input_series:
      - {series: 'tandem_registry_connected{instance="bad"}', values: 0x20}
      - {series: 'tandem_registry_connected{instance="offline"}', values: 0x20}
      - {series: 'tandem_registry_connected{instance="brief"}', values: 1x17 0x2}
      - {series: 'tandem_online{instance="bad"}', values: 1x20}
      - {series: 'tandem_online{instance="offline"}', values: 0x20}
      - {series: 'tandem_online{instance="brief"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TandemRegistryUnreachable", instance="bad"}', value: 1}]
