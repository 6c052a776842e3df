# Kafka, PostgreSQL, the secrets and the lock that you approve are yours to bring: see docs/helper.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes/init.yaml, kubernetes/helper.yaml, kubernetes/network.yaml]
labels:
  - pairs: {app.kubernetes.io/name: hushbeat-helper}
    includeSelectors: true
images:
  - {name: hushbeat, newTag: 0.2.0}
configMapGenerator:
  - name: helper-grants
    files: [grants.sql]
  - name: helper-settings
    literals:
      - SHARE_LOG=kafka://kafka:9093/helper-shares
      - DATABASE=postgres:5432/helper
      - PGSSLMODE=verify-full
      - PGSSLROOTCERT=/etc/postgres-ca/ca.crt
