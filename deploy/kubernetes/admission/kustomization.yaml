# Adds the gateway and the issuer to an overlay, which brings their settings: see docs/deploy.md.
# They get the lock from the ConfigMap hushbeat-locks, so that neither needs a login to the store.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [gateway.yaml, issuer.yaml]
images:
  - {name: hushbeat, newTag: 0.2.0}
