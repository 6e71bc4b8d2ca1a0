# Each alert has an entry in docs/alerts.md and a test in gpuwatchd-tests.yml. They need
# gpuwatchd-records.yml, whose series give most of them their status and reason labels.
groups:
  - name: gpuwatchd-alerts
    rules:
      - alert: GpuWrongResult
        expr: device:gpuwatch_reason:classified{reason="wrong_result"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} computes wrong results"
          runbook: docs/alerts.md#gpuwrongresult

      - alert: GpuHung
        expr: device:gpuwatch_reason:classified{reason="hung"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} has hung"
          runbook: docs/alerts.md#gpuhung

      # Cards can be late to appear after a boot.
      - alert: GpuMissing
        expr: device:gpuwatch_reason:classified{reason=~"missing|too_few_devices"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has lost a GPU: {{ $labels.device }}, {{ $labels.reason }}"
          runbook: docs/alerts.md#gpumissing

      # The daemon has already given the fabric time to form after a boot.
      - alert: GpuFabricError
        expr: device:gpuwatch_reason:classified{reason="fabric_error"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} cannot use its NVLink fabric"
          runbook: docs/alerts.md#gpufabricerror

      - alert: GpuLinkDown
        expr: device:gpuwatch_reason:classified{reason="link_down"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} has a link down"
          runbook: docs/alerts.md#gpulinkdown

      - alert: GpuUnhealthy
        expr: |
          device:gpuwatch_reason:classified{status="unhealthy",
            reason!~"wrong_result|hung|missing|too_few_devices|fabric_error|link_down"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} is unhealthy: {{ $labels.reason }}"
          runbook: docs/alerts.md#gpuunhealthy

      # As severe as a fault, so that it takes the same route. It has no status label, so nothing
      # counts it and it inhibits nothing.
      - alert: GpuDrill
        expr: gpuwatch_device_reason{reason="drill"}
        labels: {severity: critical, drill: "true"}
        annotations:
          summary: "DRILL, not a fault: a test of the alerts for {{ $labels.node }} {{ $labels.device }}"
          runbook: docs/alerts.md#gpudrill

      # The wait covers a fabric manager that starts after the daemon.
      - alert: GpuRuntimeError
        expr: device:gpuwatch_reason:classified{reason="runtime_error"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} cannot be opened by CUDA or HIP, so jobs fail"
          runbook: docs/alerts.md#gpuruntimeerror

      - alert: GpuCannotProbe
        expr: device:gpuwatch_reason:classified{status="unknown", reason!~"runtime_error|stale|not_probed"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} cannot be tested: {{ $labels.reason }}"
          runbook: docs/alerts.md#gpucannotprobe

      # The daemon counts only idle time towards this, so a long job never raises it.
      - alert: GpuStale
        expr: device:gpuwatch_reason:classified{reason="stale"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} is idle but has not passed lately"
          runbook: docs/alerts.md#gpustale

      - alert: GpuNotProbed
        expr: device:gpuwatch_reason:classified{reason="not_probed"}
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} still awaits its first pass"
          runbook: docs/alerts.md#gpunotprobed

      - alert: GpuUnchecked
        expr: device:gpuwatch_reason:classified{reason="unchecked"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs keep {{ $labels.node }} {{ $labels.device }} from being checked"
          runbook: docs/alerts.md#gpuunchecked

      # The wait lets the re-run decide whether this becomes wrong_result.
      - alert: GpuSuspectResult
        expr: device:gpuwatch_reason:classified{reason="suspect_result"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} gave a wrong result that did not repeat"
          runbook: docs/alerts.md#gpususpectresult

      # The daemon has already waited for three slow probes.
      - alert: GpuSlow
        expr: device:gpuwatch_reason:classified{reason=~"slow|slower_than_peers|below_minimum"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} is slow: {{ $labels.reason }}"
          runbook: docs/alerts.md#gpuslow

      # Three probes at the default interval. A `for` would not do: one outlier stays the last
      # measurement for as long as a job keeps the GPU.
      - alert: GpuSlowerThanFleet
        expr: |
          device:gpuwatch_matmul_flops_per_second:fleet_ratio
          and on (job, instance, device) (
              gpuwatch_probe_last_success_timestamp_seconds{probe="throughput"}
            - device:gpuwatch_slower_than_fleet:since_timestamp_seconds
            >= 25 * 60
          )
        labels: {severity: warning, status: degraded}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} runs at {{ $value | humanizePercentage }} of its model's median"
          runbook: docs/alerts.md#gpuslowerthanfleet

      # The daemon has already seen the errors grow, or the link come and go.
      - alert: GpuLinkUnstable
        expr: device:gpuwatch_reason:classified{reason=~"link_errors|link_flapping"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} has an unstable link: {{ $labels.reason }}"
          runbook: docs/alerts.md#gpulinkunstable

      - alert: GpuRecurringFault
        expr: device:gpuwatch_reason:classified{reason="recurring_fault"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} keeps needing a reset or a reboot"
          runbook: docs/alerts.md#gpurecurringfault

      - alert: GpuMemoryLeaked
        expr: device:gpuwatch_reason:classified{reason="memory_leaked"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} has memory in use that no process owns"
          runbook: docs/alerts.md#gpumemoryleaked

      - alert: GpuSensorsSilent
        expr: device:gpuwatch_reason:classified{reason="sensors_silent"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} has sensors that no longer answer"
          runbook: docs/alerts.md#gpusensorssilent

      - alert: GpuDegraded
        expr: |
          device:gpuwatch_reason:classified{status="degraded",
            reason!~"suspect_result|unchecked|slow.*|below_minimum",
            reason!~"link_errors|link_flapping|recurring_fault|memory_leaked|sensors_silent"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} is degraded: {{ $labels.reason }}"
          runbook: docs/alerts.md#gpudegraded

      - alert: GpuUnlistedReason
        expr: device:gpuwatch_reason:last_known unless ignoring (status) device:gpuwatch_reason:classified
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} has a reason that these rules lack: {{ $labels.reason }}"
          runbook: docs/alerts.md#gpuunlistedreason

      # A pause silences the sources on purpose.
      - alert: GpuwatchSourceBlind
        expr: |
          gpuwatch_source_up == 0
          unless on (job, instance) gpuwatch_device_activity{activity="paused"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} cannot read {{ $labels.source }}"
          runbook: docs/alerts.md#gpuwatchsourceblind

      # It has no status label, so GpuManyNodesFailing, which is its usual cause, does not hold it back.
      - alert: GpuwatchDrainBudgetSpent
        expr: gpuwatch_node_warning{warning="drain_budget_spent"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} should be drained, but the budget is spent and it still takes jobs"
          runbook: docs/alerts.md#gpuwatchdrainbudgetspent

      - alert: GpuwatchHookFailing
        expr: gpuwatch_node_warning{warning="drain_failed"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The scheduler's hook on {{ $labels.node }} cannot drain or resume it"
          runbook: docs/alerts.md#gpuwatchhookfailing

      - alert: GpuwatchReloadFailed
        expr: gpuwatch_last_reload_successful == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} refused its new settings"
          runbook: docs/alerts.md#gpuwatchreloadfailed

      # Such a node reports itself healthy.
      - alert: GpuwatchProbingCpu
        expr: gpuwatch_device_info{type="cpu"} unless on (job, instance) gpuwatch_device_info{type!="cpu"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} sees no GPU, and is probing its CPU"
          runbook: docs/alerts.md#gpuwatchprobingcpu

      - alert: GpuwatchDown
        expr: node:gpuwatch_up == 0
        for: 5m
        labels: {severity: warning, status: down}
        annotations:
          summary: "gpuwatchd on {{ $labels.node }} does not answer"
          runbook: docs/alerts.md#gpuwatchdown

      # By node, since a new pod is a new instance.
      - alert: GpuwatchTargetGone
        expr: group by (node) (max_over_time(node:gpuwatch_up[1h])) unless on (node) node:gpuwatch_up
        for: 10m
        labels: {severity: warning, status: down}
        annotations:
          summary: "{{ $labels.node }} is no longer among the scrape targets"
          runbook: docs/alerts.md#gpuwatchtargetgone

      - alert: GpuwatchNoTargets
        expr: absent(node:gpuwatch_up)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No gpuwatchd is being scraped"
          runbook: docs/alerts.md#gpuwatchnotargets

      # Last in the group, so that the next fires in the same evaluation as the alerts that it inhibits.
      - record: node:gpuwatch_failing
        expr: |
          group by (node, status) (
            ALERTS{alertname=~"Gpu.+", alertstate="firing", node!="", status=~"unhealthy|unknown|down",
                   severity!="info"})

      # A large fleet always has some nodes awaiting repair, so the lower bar is for new failures only.
      - alert: GpuManyNodesFailing
        expr: |
          count by (status) (node:gpuwatch_failing) >= 5
          and (
              count by (status) (node:gpuwatch_failing) >= scalar(count(node:gpuwatch_up) / 10)
            or
              count by (status) (
                node:gpuwatch_failing unless max_over_time(node:gpuwatch_failing[30m] offset 30m))
              >= scalar(clamp_min(count(node:gpuwatch_up) / 100, 5))
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} nodes are {{ $labels.status }} at once; look for a common cause"
          runbook: docs/alerts.md#gpumanynodesfailing
