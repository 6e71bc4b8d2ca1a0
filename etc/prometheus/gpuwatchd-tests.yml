# promtool test rules gpuwatchd-tests.yml
#
# One sample and one evaluation a minute. Run it again after changing a threshold.
rule_files: [gpuwatchd-records.yml, gpuwatchd-alerts.yml]
evaluation_interval: 1m
group_eval_order: [gpuwatchd-status, gpuwatchd-speed, gpuwatchd-alerts]

tests:
  - name: a wrong result fires at once, outlasts an outage, and resolves when cleared
    interval: 1m
    input_series:
      - series: up{job="gpuwatchd",instance="a",node="a"}
        values: 1x4 0x19 1x20
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="wrong_result"}
        values: _ _ 1 1 1 stale _x19 1 1 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: GpuWrongResult, exp_alerts: []}
      - eval_time: 2m
        alertname: GpuWrongResult
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: wrong_result,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a g0 computes wrong results"
              runbook: docs/alerts.md#gpuwrongresult
      - {eval_time: 2m, alertname: GpuUnhealthy, exp_alerts: []}
      - eval_time: 20m
        alertname: GpuWrongResult
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: wrong_result,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a g0 computes wrong results"
              runbook: docs/alerts.md#gpuwrongresult
      - {eval_time: 27m, alertname: GpuWrongResult, exp_alerts: []}

  - name: a cleared fault does not come back when the node then reboots
    interval: 1m
    input_series:
      - series: up{job="gpuwatchd",instance="a",node="a"}
        values: 1x3 0x9
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="hung"}
        values: 1 1 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: GpuHung
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: hung,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a g0 has hung"
              runbook: docs/alerts.md#gpuhung
      - {eval_time: 2m, alertname: GpuHung, exp_alerts: []}
      - {eval_time: 6m, alertname: GpuHung, exp_alerts: []}

  - name: a fault on a device that has been excluded raises nothing
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="wrong_result"}
        values: 1x9
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="excluded"}
        values: 1x9
      - series: gpuwatch_device_status{job="gpuwatchd",instance="a",node="a",device="g0",status="unmonitored"}
        values: 1x9
    alert_rule_test:
      - {eval_time: 9m, alertname: GpuWrongResult, exp_alerts: []}
      - {eval_time: 9m, alertname: GpuUnlistedReason, exp_alerts: []}

  - name: a missing card, and too few
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="missing"}
        values: 1x5
      - series: gpuwatch_node_reason{job="gpuwatchd",instance="a",node="a",reason="too_few_devices"}
        values: 1x5
    alert_rule_test:
      - {eval_time: 1m, alertname: GpuMissing, exp_alerts: []}
      - eval_time: 2m
        alertname: GpuMissing
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: missing,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a has lost a GPU: g0, missing"
              runbook: docs/alerts.md#gpumissing
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: node, reason: too_few_devices,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a has lost a GPU: node, too_few_devices"
              runbook: docs/alerts.md#gpumissing
      - {eval_time: 2m, alertname: GpuUnhealthy, exp_alerts: []}

  - name: fabric_error, at once, and not as any other fault
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="fabric_error"}
        values: 1x19 stale
    alert_rule_test:
      - eval_time: 0m
        alertname: GpuFabricError
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: fabric_error,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a g0 cannot use its NVLink fabric"
              runbook: docs/alerts.md#gpufabricerror
      - {eval_time: 19m, alertname: GpuUnhealthy, exp_alerts: []}
      - {eval_time: 20m, alertname: GpuFabricError, exp_alerts: []}

  - name: link_down, at once, and not as any other fault
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="link_down"}
        values: 1x19 stale
    alert_rule_test:
      - eval_time: 0m
        alertname: GpuLinkDown
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: link_down,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a g0 has a link down"
              runbook: docs/alerts.md#gpulinkdown
      - {eval_time: 19m, alertname: GpuUnhealthy, exp_alerts: []}
      - {eval_time: 20m, alertname: GpuLinkDown, exp_alerts: []}

  - name: a port's reason names the port, and raises no second alert for the node
    interval: 1m
    input_series:
      - series: gpuwatch_port_reason{job="gpuwatchd",instance="a",node="a",port="mlx5_4/1",reason="link_down"}
        values: 1x19 stale
      - series: gpuwatch_node_reason{job="gpuwatchd",instance="a",node="a",reason="link_down"}
        values: 1x19 stale
      - series: gpuwatch_node_reason{job="gpuwatchd",instance="a",node="a",reason="probe_failed"}
        values: 1x19 stale
      - series: gpuwatch_node_own_status{job="gpuwatchd",instance="a",node="a",status="unhealthy"}
        values: 1x19 stale
    alert_rule_test:
      - eval_time: 0m
        alertname: GpuLinkDown
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: mlx5_4/1, reason: link_down,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a mlx5_4/1 has a link down"
              runbook: docs/alerts.md#gpulinkdown
      - {eval_time: 19m, alertname: GpuUnhealthy, exp_alerts: []}
      - {eval_time: 20m, alertname: GpuLinkDown, exp_alerts: []}

  - name: link_errors and link_flapping, at once, and not as any other fault
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="link_errors"}
        values: 1x19 stale
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g1",reason="link_flapping"}
        values: 1x19 stale
    alert_rule_test:
      - eval_time: 0m
        alertname: GpuLinkUnstable
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: link_errors,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "a g0 has an unstable link: link_errors"
              runbook: docs/alerts.md#gpulinkunstable
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g1, reason: link_flapping,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "a g1 has an unstable link: link_flapping"
              runbook: docs/alerts.md#gpulinkunstable
      - {eval_time: 19m, alertname: GpuDegraded, exp_alerts: []}
      - {eval_time: 20m, alertname: GpuLinkUnstable, exp_alerts: []}

  - name: recurring_fault, at once, and not as any other fault
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="recurring_fault"}
        values: 1x19 stale
    alert_rule_test:
      - eval_time: 0m
        alertname: GpuRecurringFault
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: recurring_fault,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "a g0 keeps needing a reset or a reboot"
              runbook: docs/alerts.md#gpurecurringfault
      - {eval_time: 19m, alertname: GpuDegraded, exp_alerts: []}
      - {eval_time: 20m, alertname: GpuRecurringFault, exp_alerts: []}

  - name: memory_leaked, after a wait, and not as any other fault
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="memory_leaked"}
        values: 1x19 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: GpuMemoryLeaked, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuMemoryLeaked
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: memory_leaked,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "a g0 has memory in use that no process owns"
              runbook: docs/alerts.md#gpumemoryleaked
      - {eval_time: 19m, alertname: GpuDegraded, exp_alerts: []}
      - {eval_time: 20m, alertname: GpuMemoryLeaked, exp_alerts: []}

  - name: sensors_silent, after a wait, and not as any other fault
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="sensors_silent"}
        values: 1x19 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: GpuSensorsSilent, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuSensorsSilent
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: sensors_silent,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "a g0 has sensors that no longer answer"
              runbook: docs/alerts.md#gpusensorssilent
      - {eval_time: 19m, alertname: GpuDegraded, exp_alerts: []}
      - {eval_time: 20m, alertname: GpuSensorsSilent, exp_alerts: []}

  - name: any other fault, on a MIG GPU too
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="reset_required"}
        values: 1 stale
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="mig"}
        values: 1x9
    alert_rule_test:
      - eval_time: 0m
        alertname: GpuUnhealthy
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: reset_required,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a g0 is unhealthy: reset_required"
              runbook: docs/alerts.md#gpuunhealthy
      - {eval_time: 1m, alertname: GpuUnhealthy, exp_alerts: []}
      - {eval_time: 9m, alertname: GpuUnlistedReason, exp_alerts: []}

  - name: a command that condemns the node is a fault in a drill too
    interval: 1m
    input_series:
      - series: gpuwatch_node_reason{job="gpuwatchd",instance="a",node="a",reason="probe_failed"}
        values: 1x20
      - series: gpuwatch_node_own_status{job="gpuwatchd",instance="a",node="a",status="unhealthy"}
        values: 1x20
      - series: gpuwatch_device_status{job="gpuwatchd",instance="a",node="a",device="g0",status="unhealthy"}
        values: 1x20
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="drill"}
        values: 1x20
    alert_rule_test:
      - eval_time: 20m
        alertname: GpuUnhealthy
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: node, reason: probe_failed,
                         status: unhealthy, severity: critical}
            exp_annotations:
              summary: "a node is unhealthy: probe_failed"
              runbook: docs/alerts.md#gpuunhealthy
      - {eval_time: 20m, alertname: GpuDegraded, exp_alerts: []}

  - name: a drill is labelled, and does not make a lesser reason a fault
    interval: 1m
    input_series:
      - series: gpuwatch_node_reason{job="gpuwatchd",instance="a",node="a",reason="probe_failed"}
        values: 1x20
      - series: gpuwatch_node_own_status{job="gpuwatchd",instance="a",node="a",status="unhealthy"}
        values: 0x20
      - series: gpuwatch_device_status{job="gpuwatchd",instance="a",node="a",device="g0",status="unhealthy"}
        values: 1x15 0x4
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="drill"}
        values: 1x15 stale
    alert_rule_test:
      - eval_time: 0m
        alertname: GpuDrill
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: drill,
                         severity: critical, drill: "true"}
            exp_annotations:
              summary: "DRILL, not a fault: a test of the alerts for a g0"
              runbook: docs/alerts.md#gpudrill
      - {eval_time: 15m, alertname: GpuUnhealthy, exp_alerts: []}
      - {eval_time: 15m, alertname: GpuUnlistedReason, exp_alerts: []}
      - {eval_time: 14m, alertname: GpuDegraded, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuDegraded
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: node, reason: probe_failed,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "a node is degraded: probe_failed"
              runbook: docs/alerts.md#gpudegraded
      - {eval_time: 16m, alertname: GpuDrill, exp_alerts: []}

  - name: runtime_error, after a wait, and not as any other untested device
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="runtime_error"}
        values: 1x60
    alert_rule_test:
      - {eval_time: 9m, alertname: GpuRuntimeError, exp_alerts: []}
      - eval_time: 10m
        alertname: GpuRuntimeError
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: runtime_error,
                         status: unknown, severity: warning}
            exp_annotations:
              summary: "a g0 cannot be opened by CUDA or HIP, so jobs fail"
              runbook: docs/alerts.md#gpuruntimeerror
      - {eval_time: 30m, alertname: GpuCannotProbe, exp_alerts: []}

  - name: untested devices
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="no_runtime"}
        values: 1x60
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g1",reason="stale"}
        values: 1x60
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g2",reason="not_probed"}
        values: 1x60
    alert_rule_test:
      - {eval_time: 14m, alertname: GpuCannotProbe, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuCannotProbe
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: no_runtime,
                         status: unknown, severity: warning}
            exp_annotations:
              summary: "a g0 cannot be tested: no_runtime"
              runbook: docs/alerts.md#gpucannotprobe
      - {eval_time: 4m, alertname: GpuStale, exp_alerts: []}
      - eval_time: 5m
        alertname: GpuStale
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g1, reason: stale,
                         status: unknown, severity: warning}
            exp_annotations:
              summary: "a g1 is idle but has not passed lately"
              runbook: docs/alerts.md#gpustale
      - {eval_time: 59m, alertname: GpuNotProbed, exp_alerts: []}
      - eval_time: 60m
        alertname: GpuNotProbed
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g2, reason: not_probed,
                         status: unknown, severity: info}
            exp_annotations:
              summary: "a g2 still awaits its first pass"
              runbook: docs/alerts.md#gpunotprobed

  - name: a mismatch that did not repeat, beside one that did
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="suspect_result"}
        values: 1x20
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g1",reason="suspect_result"}
        values: 1 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuSuspectResult, exp_alerts: []}
      - eval_time: 5m
        alertname: GpuSuspectResult
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: suspect_result,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "a g0 gave a wrong result that did not repeat"
              runbook: docs/alerts.md#gpususpectresult
      - {eval_time: 20m, alertname: GpuDegraded, exp_alerts: []}

  - name: slow by the daemon's own rules
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="slower_than_peers"}
        values: 1x20 stale
    alert_rule_test:
      - eval_time: 0m
        alertname: GpuSlow
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: slower_than_peers,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "a g0 is slow: slower_than_peers"
              runbook: docs/alerts.md#gpuslow
      - {eval_time: 20m, alertname: GpuDegraded, exp_alerts: []}
      - {eval_time: 21m, alertname: GpuSlow, exp_alerts: []}

  - name: a reason from a newer daemon
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="from_the_future"}
        values: 1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuUnlistedReason, exp_alerts: []}
      - eval_time: 5m
        alertname: GpuUnlistedReason
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: from_the_future,
                         severity: warning}
            exp_annotations:
              summary: "a g0 has a reason that these rules lack: from_the_future"
              runbook: docs/alerts.md#gpuunlistedreason

  - name: three slow measurements in a row are slower than the fleet, and one is not
    interval: 1m
    input_series:
      - series: gpuwatch_device_info{job="gpuwatchd",instance="a",node="a",device="g0",name="H100",type="gpu"}
        values: 1x90
      - series: gpuwatch_matmul_flops_per_second{job="gpuwatchd",instance="a",node="a",device="g0",probe="throughput"}
        values: 100x29 70x44 100x15
      - series: gpuwatch_probe_last_success_timestamp_seconds{job="gpuwatchd",instance="a",node="a",device="g0",probe="throughput"}
        values: 0x14 900x14 1800x14 2700x14 3600x14 4500x15
      - series: gpuwatch_device_info{job="gpuwatchd",instance="a",node="a",device="g1",name="H100",type="gpu"}
        values: 1x90
      - series: gpuwatch_matmul_flops_per_second{job="gpuwatchd",instance="a",node="a",device="g1",probe="throughput"}
        values: 100x90
      - series: gpuwatch_probe_last_success_timestamp_seconds{job="gpuwatchd",instance="a",node="a",device="g1",probe="throughput"}
        values: 0x14 900x14 1800x14 2700x14 3600x14 4500x15
      - series: gpuwatch_device_info{job="gpuwatchd",instance="b",node="b",device="g0",name="H100",type="gpu"}
        values: 1x90
      - series: gpuwatch_matmul_flops_per_second{job="gpuwatchd",instance="b",node="b",device="g0",probe="throughput"}
        values: 100x90
      - series: gpuwatch_probe_last_success_timestamp_seconds{job="gpuwatchd",instance="b",node="b",device="g0",probe="throughput"}
        values: 0x14 900x14 1800x14 2700x14 3600x14 4500x15
      - series: gpuwatch_device_info{job="gpuwatchd",instance="b",node="b",device="g1",name="H100",type="gpu"}
        values: 1x90
      - series: gpuwatch_matmul_flops_per_second{job="gpuwatchd",instance="b",node="b",device="g1",probe="throughput"}
        values: 100x14 50x14 100x60
      - series: gpuwatch_probe_last_success_timestamp_seconds{job="gpuwatchd",instance="b",node="b",device="g1",probe="throughput"}
        values: 0x14 900x14 1800x14 2700x14 3600x14 4500x15
      - series: gpuwatch_device_info{job="gpuwatchd",instance="c",node="c",device="g0",name="H100",type="gpu"}
        values: 1x90
      - series: gpuwatch_matmul_flops_per_second{job="gpuwatchd",instance="c",node="c",device="g0",probe="throughput"}
        values: 100x90
      - series: gpuwatch_probe_last_success_timestamp_seconds{job="gpuwatchd",instance="c",node="c",device="g0",probe="throughput"}
        values: 0x14 900x14 1800x14 2700x14 3600x14 4500x15
    alert_rule_test:
      - {eval_time: 29m, alertname: GpuSlowerThanFleet, exp_alerts: []}
      - {eval_time: 59m, alertname: GpuSlowerThanFleet, exp_alerts: []}
      - eval_time: 60m
        alertname: GpuSlowerThanFleet
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, name: H100,
                         probe: throughput, severity: warning, status: degraded}
            exp_annotations:
              summary: "a g0 runs at 70% of its model's median"
              runbook: docs/alerts.md#gpuslowerthanfleet
      - {eval_time: 75m, alertname: GpuSlowerThanFleet, exp_alerts: []}

  - name: a source that is down, but not for a pause
    interval: 1m
    input_series:
      - series: gpuwatch_source_up{job="gpuwatchd",instance="a",node="a",source="nvml"}
        values: 0x15
      - series: gpuwatch_source_up{job="gpuwatchd",instance="a",node="a",source="kernel_log"}
        values: 1x15
      - series: gpuwatch_source_up{job="gpuwatchd",instance="b",node="b",source="nvml"}
        values: 0x15
      - series: gpuwatch_device_activity{job="gpuwatchd",instance="b",node="b",device="g0",activity="paused"}
        values: 1x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GpuwatchSourceBlind, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuwatchSourceBlind
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, source: nvml, severity: warning}
            exp_annotations:
              summary: "a cannot read nvml"
              runbook: docs/alerts.md#gpuwatchsourceblind

  - name: a GPU that is too busy to check
    interval: 1m
    input_series:
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="unchecked"}
        values: 1x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GpuUnchecked, exp_alerts: []}
      - {eval_time: 15m, alertname: GpuDegraded, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuUnchecked
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: g0, reason: unchecked,
                         status: degraded, severity: warning}
            exp_annotations:
              summary: "Jobs keep a g0 from being checked"
              runbook: docs/alerts.md#gpuunchecked

  - name: a hook that cannot drain
    interval: 1m
    input_series:
      - series: gpuwatch_node_warning{job="gpuwatchd",instance="a",node="a",warning="drain_budget_spent"}
        values: 0 1x14
      - series: gpuwatch_node_warning{job="gpuwatchd",instance="b",node="b",warning="drain_failed"}
        values: 1x15
    alert_rule_test:
      - {eval_time: 0m, alertname: GpuwatchDrainBudgetSpent, exp_alerts: []}
      - eval_time: 1m
        alertname: GpuwatchDrainBudgetSpent
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, warning: drain_budget_spent, severity: critical}
            exp_annotations:
              summary: "a should be drained, but the budget is spent and it still takes jobs"
              runbook: docs/alerts.md#gpuwatchdrainbudgetspent
      - {eval_time: 14m, alertname: GpuwatchHookFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuwatchHookFailing
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: b, node: b, warning: drain_failed, severity: warning}
            exp_annotations:
              summary: "The scheduler's hook on b cannot drain or resume it"
              runbook: docs/alerts.md#gpuwatchhookfailing

  - name: a refused reload
    interval: 1m
    input_series:
      - series: gpuwatch_last_reload_successful{job="gpuwatchd",instance="a",node="a"}
        values: 0x15
      - series: gpuwatch_last_reload_successful{job="gpuwatchd",instance="b",node="b"}
        values: 0x10 1x4
    alert_rule_test:
      - {eval_time: 14m, alertname: GpuwatchReloadFailed, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuwatchReloadFailed
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, severity: warning}
            exp_annotations:
              summary: "a refused its new settings"
              runbook: docs/alerts.md#gpuwatchreloadfailed

  - name: a CPU in place of GPUs, but not beside one
    interval: 1m
    input_series:
      - series: gpuwatch_device_info{job="gpuwatchd",instance="a",node="a",device="pocl-0",type="cpu"}
        values: 1x15
      - series: gpuwatch_device_info{job="gpuwatchd",instance="b",node="b",device="pocl-0",type="cpu"}
        values: 1x15
      - series: gpuwatch_device_info{job="gpuwatchd",instance="b",node="b",device="g0",type="gpu"}
        values: 1x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GpuwatchProbingCpu, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuwatchProbingCpu
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, device: pocl-0, type: cpu, severity: warning}
            exp_annotations:
              summary: "a sees no GPU, and is probing its CPU"
              runbook: docs/alerts.md#gpuwatchprobingcpu

  - name: a daemon is down, under the scrape job or the PodMonitor
    interval: 1m
    input_series:
      - series: up{job="gpuwatchd",instance="a",node="a"}
        values: 0x5
      - series: up{job="gpuwatchd/gpuwatchd",instance="pod1",node="b"}
        values: 0x5
      - series: up{job="gpuwatchd",instance="c",node="c"}
        values: 1x5
      - series: up{job="node",instance="c",node="c"}
        values: 0x5
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuwatchDown, exp_alerts: []}
      - eval_time: 5m
        alertname: GpuwatchDown
        exp_alerts:
          - exp_labels: {job: gpuwatchd, instance: a, node: a, severity: warning, status: down}
            exp_annotations:
              summary: "gpuwatchd on a does not answer"
              runbook: docs/alerts.md#gpuwatchdown
          - exp_labels: {job: gpuwatchd/gpuwatchd, instance: pod1, node: b, severity: warning, status: down}
            exp_annotations:
              summary: "gpuwatchd on b does not answer"
              runbook: docs/alerts.md#gpuwatchdown

  - name: a pod that is not replaced, beside one that is
    interval: 1m
    input_series:
      - series: up{job="gpuwatchd/gpuwatchd",instance="pod1",node="a"}
        values: 1 stale
      - series: up{job="gpuwatchd/gpuwatchd",instance="pod2",node="b"}
        values: 1 stale
      - series: up{job="gpuwatchd/gpuwatchd",instance="pod3",node="b"}
        values: _ _ 1x70
    alert_rule_test:
      - {eval_time: 10m, alertname: GpuwatchTargetGone, exp_alerts: []}
      - eval_time: 11m
        alertname: GpuwatchTargetGone
        exp_alerts:
          - exp_labels: {node: a, severity: warning, status: down}
            exp_annotations:
              summary: "a is no longer among the scrape targets"
              runbook: docs/alerts.md#gpuwatchtargetgone
      - {eval_time: 62m, alertname: GpuwatchTargetGone, exp_alerts: []}
      - {eval_time: 11m, alertname: GpuwatchNoTargets, exp_alerts: []}

  - name: targets with no node label count as none
    interval: 1m
    input_series:
      - series: up{job="gpuwatchd",instance="a"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 9m, alertname: GpuwatchNoTargets, exp_alerts: []}
      - eval_time: 10m
        alertname: GpuwatchNoTargets
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No gpuwatchd is being scraped"
              runbook: docs/alerts.md#gpuwatchnotargets

  - name: five nodes fail; a drill and a second card on one node do not count
    interval: 1m
    input_series:
      - series: up{job="gpuwatchd",instance="a",node="a"}
        values: 1x3
      - series: up{job="gpuwatchd",instance="b",node="b"}
        values: 1x3
      - series: up{job="gpuwatchd",instance="c",node="c"}
        values: 1x3
      - series: up{job="gpuwatchd",instance="d",node="d"}
        values: 1x3
      - series: up{job="gpuwatchd",instance="e",node="e"}
        values: 1x3
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="a",node="a",device="g0",reason="hung"}
        values: 1x3
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="b",node="b",device="g0",reason="hung"}
        values: 1x3
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="c",node="c",device="g0",reason="hung"}
        values: 1x3
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="d",node="d",device="g0",reason="hung"}
        values: 1x3
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="d",node="d",device="g1",reason="hung"}
        values: 1x3
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="e",node="e",device="g0",reason="drill"}
        values: 1x3
      - series: gpuwatch_device_reason{job="gpuwatchd",instance="e",node="e",device="g0",reason="device_error"}
        values: _ _ 1 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: GpuManyNodesFailing, exp_alerts: []}
      - eval_time: 2m
        alertname: GpuManyNodesFailing
        exp_alerts:
          - exp_labels: {status: unhealthy, severity: critical}
            exp_annotations:
              summary: "5 nodes are unhealthy at once; look for a common cause"
              runbook: docs/alerts.md#gpumanynodesfailing
      - {eval_time: 3m, alertname: GpuManyNodesFailing, exp_alerts: []}
