# Makes the leader's share store a successor, beside the component that does so for the releases.
# The overlay adds PREVIOUS_SHARE_DATABASE and HAND_OVER_AT to hushbeat-settings.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # This retires the previous share store for good. Running it again changes nothing.
  - target: {kind: Job, name: hushbeat-init}
    patch: |
      - op: add
        path: /spec/template/spec/initContainers/1/args/-
        value: --after=postgresql://hushbeat_owner@$(PREVIOUS_SHARE_DATABASE)
      - op: add
        path: /spec/template/spec/initContainers/1/args/-
        value: --at=$(HAND_OVER_AT)
