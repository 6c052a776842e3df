# Makes the Kubernetes base the leader of a plan with secure aggregation. See docs/runbook.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
images:
  - {name: hushbeat, newTag: 0.2.0}
configMapGenerator:
  - name: hushbeat-share-grants
    files: [share-grants.sql]
  - name: hushbeat-settings
    behavior: merge
    literals:
      - HELPER=https://helper:8060
      - SHARE_LOG=kafka://kafka:9093/hushbeat-shares
      - SHARE_DATABASE=postgres:5432/hushbeat_shares
patches:
  - {path: init.patch.yaml, target: {kind: Job, name: hushbeat-init}}
  - {path: job.patch.yaml, target: {kind: Deployment, name: hushbeat-job}}
  - target: {kind: NetworkPolicy, name: hushbeat-job}
    patch: |
      - {op: add, path: /spec/egress/-, value: {ports: [{port: 8060}]}}
