# The base cannot know where Kafka and PostgreSQL are, so egress goes by port. Add `to` in an overlay.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: helper-all
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hushbeat-helper}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: helper
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: helper}
  policyTypes: [Ingress, Egress]
  ingress:
    # An address kept for documentation, so nobody is admitted until an overlay names the leader.
    - from:
        - ipBlock: {cidr: 192.0.2.1/32}
      ports: [{port: https}]
    # The metrics hold exact counts.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
  egress:
    - ports: [{port: 9093}]
