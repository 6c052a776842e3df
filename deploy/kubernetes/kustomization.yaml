# Kafka, PostgreSQL and the secrets are yours to bring: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [init.yaml, job.yaml, dashboard.yaml, network.yaml, ../postgres]
labels:
  - pairs: {app.kubernetes.io/name: hushbeat}
    includeSelectors: true
images:
  - {name: hushbeat, newTag: 0.2.0}
configMapGenerator:
  - name: hushbeat-plan
    files: [plan.toml]
  - name: hushbeat-settings
    literals:
      - LOG=kafka://kafka:9093/hushbeat-reports
      - DATABASE=postgres:5432/hushbeat
      - DASHBOARD_HOST=hushbeat.example.org
      - PGSSLMODE=verify-full
      - PGSSLROOTCERT=/etc/postgres-ca/ca.crt
