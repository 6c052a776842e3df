# The base cannot know where Kafka and PostgreSQL are, so egress goes by port. Add `to` in an overlay.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hushbeat-all
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hushbeat}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hushbeat-job
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: job}
  policyTypes: [Ingress, Egress]
  # The metrics hold exact counts.
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
  egress:
    - ports: [{port: 9093}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hushbeat-dashboard
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: dashboard}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
