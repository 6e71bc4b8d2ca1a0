# kubectl apply -k etc/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - admission-policy.yaml
  - daemonset.yaml
  # - podmonitor.yaml  # needs the Prometheus operator
images:
  - name: gpuwatchd
    newName: registry.example/gpuwatchd # where you pushed the Containerfile's image
    newTag: 0.1.0
