# Tests every node that has the label gpuwatchd/accept=true, and leaves each one's report in its pod's log.
# docs/acceptance.md has the commands that collect and compare the reports.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuwatch-acceptance
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpuwatch-acceptance}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpuwatch-acceptance}
    spec:
      nodeSelector: {gpuwatchd/accept: "true"}
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists # such as a taint that keeps jobs off a new node
      initContainers:
        - name: test
          # Build it on a base that has the vendor's libraries; see the Containerfile.
          image: registry.example/gpuwatchd:0.1.0
          # The log is the report alone. The container succeeds whatever the verdict, or it would run again.
          command: [sh, -c, 'gpuwatchd --once --json "$@" 2>/dev/termination-log || true', sh]
          args: [all, burn, --strict, --deadline=110m, --set=health.minimums=/usr/share/gpuwatchd/minimums.conf]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: compute,utility
          resources:
            limits:
              # All of a node's GPUs. A node that is short of one gets no report, and so is not accepted.
              nvidia.com/gpu: 8
          securityContext:
            privileged: true # for /dev/kmsg and the RDMA adapters
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      containers:
        # Once this runs, the test has ended.
        - name: done
          image: registry.example/gpuwatchd:0.1.0
          command: [sleep, infinity]
      terminationGracePeriodSeconds: 1
      volumes:
        # NCCL needs more than a container's 64 MiB.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
