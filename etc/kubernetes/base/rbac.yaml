# RBAC cannot say "only your own node". admission-policy.yaml does, so apply the two together.
apiVersion: v1
kind: Namespace
metadata:
  name: gpuwatchd
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuwatchd
  namespace: gpuwatchd
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuwatchd
rules:
  - apiGroups: [""]
    resources: [nodes, nodes/status]
    verbs: [get, patch]
  # To name the pods that use a GPU. The sidecar asks only for its own node's, but this lets it read
  # every pod's spec. Without it, jobs show their pods' UIDs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpuwatchd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpuwatchd
subjects:
  - kind: ServiceAccount
    name: gpuwatchd
    namespace: gpuwatchd
---
# The taint budget: one Lease for each tainted node, out of a share of the DaemonSet's nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpuwatchd
  namespace: gpuwatchd
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, delete]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpuwatchd
  namespace: gpuwatchd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gpuwatchd
subjects:
  - kind: ServiceAccount
    name: gpuwatchd
    namespace: gpuwatchd
