# Adds the publisher to an overlay of the base, which must set TARGET: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [publish.yaml]
images:
  - {name: hushbeat, newTag: 0.2.0}
