# What the alerts and dashboards are built on. See docs/alerts.md.
#
# Three rules read their own last value, so the evaluation interval must be under five minutes.
groups:
  - name: gpuwatchd-status
    rules:
      # The only place that names the job. A PodMonitor's is NAMESPACE/gpuwatchd.
      - record: node:gpuwatch_up
        expr: up{job=~"(.+/)?gpuwatchd", node!=""}

      # Each node's status as gpuwatchctl fleet gives it, so a drill counts. The value is its place in
      # that command's order: from 5 for unhealthy, through unreachable, down to 1 for healthy.
      - record: node:gpuwatch_status:rank
        expr: |
          5 * (gpuwatch_node_status{status="unhealthy"} == 1)
          or 4 + label_replace(node:gpuwatch_up == 0, "status", "unreachable", "", "")
          or 3 * (gpuwatch_node_status{status="unknown"} == 1)
          or 2 * (gpuwatch_node_status{status="degraded"} == 1)
          or 1 * (gpuwatch_node_status{status="healthy"} == 1)

      - record: status:gpuwatch_nodes:count
        expr: |
          count by (status) (node:gpuwatch_status:rank)
          or 0 * group by (status) (gpuwatch_node_status)
          or 0 * label_replace(group(node:gpuwatch_up), "status", "unreachable", "", "")

      # Everything that is really wrong, with device="node" for a node's own, and a port's id for
      # those that it has from an RDMA port. It is kept while the daemon does not answer,
      # since a fault that takes the node down has not been resolved.
      - record: device:gpuwatch_reason:last_known
        expr: |
          (
              gpuwatch_device_reason{reason!~"drill|mig"}
            unless on (job, instance, device)
              gpuwatch_device_status{status="unmonitored"} == 1
          )
          or max without (port) (label_replace(gpuwatch_port_reason, "device", "$1", "port", "(.+)"))
          or label_replace(
              gpuwatch_node_reason unless on (job, instance, reason) gpuwatch_port_reason,
              "device", "node", "", "")
          or (device:gpuwatch_reason:last_known and on (job, instance) up == 0)

      # The same, with each reason's status. Alerts go by these and not by gpuwatch_device_status,
      # which a drill changes.
      - record: device:gpuwatch_reason:classified
        labels: {status: unhealthy}
        expr: |
          device:gpuwatch_reason:last_known{
            reason=~"wrong_result|hung|device_error|missing|too_few_devices|(reset|reboot|replace)_required"}
          or device:gpuwatch_reason:last_known{reason=~"fabric_error|link_down"}

      # A site's command may make probe_failed unhealthy, which shows in the node's own status. While
      # another of its reasons explains that, or it does not answer, what was last seen stands.
      - record: device:gpuwatch_reason:classified
        labels: {status: unhealthy, reason: probe_failed}
        expr: |
          device:gpuwatch_reason:last_known{reason="probe_failed", device="node"}
          and on (job, instance) (
              gpuwatch_node_own_status{status="unhealthy"} == 1
                unless on (job, instance) gpuwatch_node_reason{reason=~"too_few_devices|link_down|.+_required"}
            or
              device:gpuwatch_reason:classified{reason="probe_failed", status="unhealthy"}
                unless on (job, instance) gpuwatch_node_own_status{status="unhealthy"} == 0
          )

      - record: device:gpuwatch_reason:classified
        labels: {status: unknown}
        expr: |
          device:gpuwatch_reason:last_known{
            reason=~"no_devices|runtime_error|no_runtime|cannot_probe|stale|not_probed"}

      - record: device:gpuwatch_reason:classified
        labels: {status: degraded}
        expr: |
          (
               device:gpuwatch_reason:last_known{reason=~"slow|slower_than_peers|below_minimum|throttled"}
            or device:gpuwatch_reason:last_known{reason=~"suspect_result|unchecked|corrected_errors|driver_warning"}
            or device:gpuwatch_reason:last_known{reason=~"link_degraded|probe_failed|state_lost|store_error"}
            or device:gpuwatch_reason:last_known{reason=~"link_errors|link_flapping|memory_leaked"}
            or device:gpuwatch_reason:last_known{reason=~"sensors_silent|recurring_fault|repeated_job_errors"}
          )
          unless ignoring (status) device:gpuwatch_reason:classified{status="unhealthy"}

      # For plots of the whole fleet. A device that only a drill makes unhealthy counts as "drill".
      - record: status:gpuwatch_devices:count
        expr: |
          count by (status) (
              label_replace(
                  gpuwatch_device_reason{reason="drill"}
                unless on (job, instance, device)
                  device:gpuwatch_reason:classified{status="unhealthy"},
                "status", "drill", "", "")
            or on (job, instance, device)
              gpuwatch_device_status == 1
          )
          or 0 * group by (status) (gpuwatch_device_status)

      - record: activity:gpuwatch_devices:count
        expr: sum by (activity) (gpuwatch_device_activity)

  - name: gpuwatchd-speed
    rules:
      # Each GPU's last throughput, if under a day old, with what makes its model: the name and, on a
      # partitioned card, the number of partitions. CPUs are left out, as they share their cores.
      - record: device:gpuwatch_matmul_flops_per_second:fresh
        expr: |
          (
              gpuwatch_matmul_flops_per_second{probe="throughput"}
            and on (job, instance, device)
              time() - gpuwatch_probe_last_success_timestamp_seconds{probe="throughput"} < 24 * 3600
          )
          * on (job, instance, device) group_left (name, partitions)
          topk by (job, instance, device) (1,
                gpuwatch_device_info{type!="cpu"}
              * on (job, instance, pci) group_left (partitions)
                count_values by (job, instance, pci) ("partitions",
                  count by (job, instance, pci) (gpuwatch_device_info{pci!=""}) > 1)
            or on (job, instance, device)
              gpuwatch_device_info{type!="cpu"}
          )

      # Among fewer devices or nodes, one bad card or one hot chassis would be the median.
      - record: model:gpuwatch_matmul_flops_per_second:median
        expr: |
          quantile by (name, partitions) (0.5, device:gpuwatch_matmul_flops_per_second:fresh)
          and count by (name, partitions) (device:gpuwatch_matmul_flops_per_second:fresh) >= 5
          and count by (name, partitions) (
                group by (name, partitions, node) (device:gpuwatch_matmul_flops_per_second:fresh)) >= 3

      - record: device:gpuwatch_matmul_flops_per_second:fleet_ratio
        expr: |
          device:gpuwatch_matmul_flops_per_second:fresh
          / on (name, partitions) group_left () model:gpuwatch_matmul_flops_per_second:median

      # When the first of an unbroken run of slow measurements was taken. An outage breaks none.
      - record: device:gpuwatch_slower_than_fleet:since_timestamp_seconds
        expr: |
          (
               device:gpuwatch_slower_than_fleet:since_timestamp_seconds
            or gpuwatch_probe_last_success_timestamp_seconds{probe="throughput"}
          )
          and on (job, instance, device) device:gpuwatch_matmul_flops_per_second:fleet_ratio < 0.85
          or (device:gpuwatch_slower_than_fleet:since_timestamp_seconds and on (job, instance) up == 0)
