apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuwatchd
  namespace: gpuwatchd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuwatchd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpuwatchd
    spec:
      serviceAccountName: gpuwatchd
      priorityClassName: system-node-critical
      hostPID: true # to tell a job's processes on a GPU from our own
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: gpuwatchd/watch, operator: In, values: ["true"]}]
              - matchExpressions: [{key: nvidia.com/gpu.present, operator: In, values: ["true"]}]
      tolerations:
        - operator: Exists # our own taint above all, or nothing would be left to remove it
      containers:
        - name: gpuwatchd
          image: gpuwatchd
          command: [gpuwatchd, --listen, "0.0.0.0:10447", --listen, "[::]:10447", --set, devices.types=gpu]
          env:
            # Every GPU, without taking one from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            - name: NODE_NAME # for /metrics/dcgm and notifications; the pod's host name is its own
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: http, containerPort: 10447, hostPort: 10447}
          securityContext:
            privileged: true # the GPUs' device files, and /dev/kmsg
          # Neither speaks of GPU health, so a bad GPU never restarts the pod.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 10m, memory: 256Mi} # no limit: a driver's compiler takes what it takes
          volumeMounts:
            - {name: state, mountPath: /var/lib/gpuwatchd}
            - {name: socket, mountPath: /run/gpuwatchd}
        - name: node-condition
          image: gpuwatchd
          # Once the conditions look right, add --enforce. The 10 minutes are for a driver that is
          # installed by a pod, which the taint would keep off the node unless it tolerates it.
          command:
            - gpuwatchctl
            - kubernetes
            - --budget=10%
            - --drain-on=no_runtime:10m,runtime_error:10m,cannot_probe:10m,paused
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: socket, mountPath: /run/gpuwatchd, readOnly: true}
            - {name: credentials, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - name: state # faults must outlive the pod
          hostPath: {path: /var/lib/gpuwatchd, type: DirectoryOrCreate}
        - name: socket
          hostPath: {path: /run/gpuwatchd, type: DirectoryOrCreate}
        - name: credentials # for the sidecar alone
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI:
                  items:
                    - path: namespace
                      fieldRef: {fieldPath: metadata.namespace}
