# Prometheus alert rules for Tandem applications. Each `runbook` is a section of the manual, which
# is installed in share/doc/tandem.
#
# One burst of failures leaves a 5m range before `for: 5m` has passed, so it fires nothing.
groups:
  - name: tandem-calls
    rules:
      # Codes such as NOT_FOUND are answers, not faults.
      - alert: TandemCallsFailing
        expr: |
          (sum without (code) (increase(
            tandem_calls_total{code=~"UNKNOWN|INTERNAL|DATA_LOSS|UNAVAILABLE|UNIMPLEMENTED"}[5m])) > 5)
          / sum without (code) (increase(tandem_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the calls of {{ $labels.interface }}.{{ $labels.method }}
            fail in its {{ $labels.side }} {{ $labels.application_name }}
          runbook: docs/reference/failures.md#calls-fail

      - alert: TandemCallsTimingOut
        expr: |
          (sum without (code) (increase(
            tandem_calls_total{side="consumer", code="DEADLINE_EXCEEDED"}[5m])) > 5)
          / sum without (code) (increase(tandem_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the calls from {{ $labels.application_name }} to
            {{ $labels.interface }}.{{ $labels.method }} time out
          runbook: docs/reference/failures.md#calls-are-slow-or-time-out

      - alert: TandemCallsLate
        expr: |
          (increase(tandem_calls_late_total[5m]) > 5)
          / sum without (code) (increase(tandem_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.interface }}.{{ $labels.method }} in {{ $labels.application_name }} runs past
            its callers' deadlines
          runbook: docs/reference/failures.md#calls-are-slow-or-time-out

      - alert: TandemCallsRefused
        expr: increase(tandem_calls_refused_total[5m]) > 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.application_name }} refuses calls of {{ $labels.interface }}.{{ $labels.method }}
          runbook: docs/reference/failures.md#thread-pool-is-exhausted

      - alert: TandemCallsExpiring
        expr: increase(tandem_calls_expired_total[5m]) > 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            Calls of {{ $labels.interface }}.{{ $labels.method }} expire in a queue of
            {{ $labels.application_name }}
          runbook: docs/reference/failures.md#calls-are-slow-or-time-out

      - alert: TandemQueueWaitHigh
        expr: histogram_quantile(0.99, rate(tandem_call_wait_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            One in a hundred calls of {{ $labels.interface }}.{{ $labels.method }} waits
            {{ $value | humanizeDuration }} for a thread of {{ $labels.application_name }}
          runbook: docs/reference/failures.md#calls-are-slow-or-time-out

  - name: tandem-process
    rules:
      - alert: TandemInstanceDown
        expr: last_over_time(tandem_online[1d]) == 1 and on (job, instance) up == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.application_name }} at {{ $labels.instance }} was online, and does not answer'
          runbook: docs/reference/failures.md#troubleshooting

      - alert: TandemPoolSaturated
        expr: |
          max without (ip, hostname, pid) (avg_over_time(dubbo_thread_pool_active_size[5m]))
          / (tandem_pool_thread_limit > 0) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The pool {{ $labels.thread_pool_name }} of {{ $labels.application_name }} is
            {{ $value | humanizePercentage }} busy
          runbook: docs/reference/failures.md#thread-pool-is-exhausted

      - alert: TandemMemoryShort
        expr: tandem_incidents_ongoing{kind="memory"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A port of {{ $labels.application_name }} is short of memory for requests
          runbook: docs/reference/failures.md#a-port-is-short-of-memory

      - alert: TandemSpansDropped
        expr: increase(tandem_spans_dropped_total[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.application_name }} drops spans; its collector is slow or unreachable'
          runbook: docs/reference/failures.md#when-the-system-runs-out

  # These are silent while an application is offline.
  - name: tandem-discovery
    rules:
      - alert: TandemNoProvider
        expr: tandem_providers{state="up"} == 0 and on (job, instance) tandem_online == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.application_name }} has no usable provider of {{ $labels.service }}'
          runbook: docs/reference/failures.md#no-provider-of-

      - alert: TandemProvidersUnhealthy
        expr: |
          sum without (state) (tandem_providers{state!="up"})
          / sum without (state) (tandem_providers) > 0.3
          and on (job, instance) tandem_online == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the providers of {{ $labels.service }} are down or
            ejected for {{ $labels.application_name }}
          runbook: docs/reference/failures.md#no-provider-of-

      - alert: TandemProvidersStale
        expr: tandem_providers_stale == 1 and on (job, instance) tandem_online == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.application_name }} calls providers of {{ $labels.service }} that are no
            longer listed
          runbook: docs/reference/failures.md#no-provider-of-

      - alert: TandemRegistryUnreachable
        expr: tandem_registry_connected == 0 and on (job, instance) tandem_online == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.application_name }} cannot reach the registry {{ $labels.address }}'
          runbook: docs/reference/failures.md#no-provider-of-
