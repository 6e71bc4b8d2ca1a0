# Tests nodes and the links between them, with one rank on each, and names those at fault.
# docs/links.md has more. Set the number of nodes in the three marked places, and then:
#
#     kubectl create secret generic gpuwatch-cluster --from-literal=token="$(openssl rand -hex 32)"
#     kubectl apply -f cluster-test.yaml
#     kubectl logs -f --tail=-1 -l job-name=gpuwatch-cluster,batch.kubernetes.io/job-completion-index=0
apiVersion: v1
kind: Service
metadata:
  name: gpuwatch-cluster
spec:
  # It only gives rank 0's pod a name.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: gpuwatch-cluster
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gpuwatch-cluster
spec:
  completionMode: Indexed
  completions: 4 # the number of nodes
  parallelism: 4 # the number of nodes
  # A rank that fails is not started again, and does not end the others. It needs Kubernetes 1.29.
  backoffLimitPerIndex: 0
  # For a pod that is never placed. Rank 0 has named it long before.
  activeDeadlineSeconds: 7200
  template:
    spec:
      restartPolicy: Never
      subdomain: gpuwatch-cluster
      automountServiceAccountToken: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {job-name: gpuwatch-cluster}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: rank
          # Build it on a base that has NCCL or RCCL; see the Containerfile.
          image: registry.example/gpuwatchd:0.1.0
          # The timeout allows for pulling the image.
          command: [gpuwatchd, --once, cluster, --set, probe.cluster.timeout=10m]
          # Kubernetes sets JOB_COMPLETION_INDEX.
          env:
            - name: WORLD_SIZE
              value: "4" # the number of nodes
            - name: MASTER_ADDR
              value: gpuwatch-cluster-0.gpuwatch-cluster
            - name: GPUWATCH_JOB_TOKEN
              valueFrom:
                secretKeyRef: {name: gpuwatch-cluster, key: token}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: compute,utility
          resources:
            limits:
              # All of a node's GPUs. Add its RDMA adapters as your training jobs ask for them, such
              # as rdma/rdma_shared_device_a: 1.
              nvidia.com/gpu: 8
          securityContext:
            allowPrivilegeEscalation: false
            # RDMA pins its buffers.
            capabilities: {drop: [ALL], add: [IPC_LOCK]}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # NCCL needs more than a container's 64 MiB.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
