# Makes the helper's store a successor: see "Changing the plan" in docs/helper.md.
# The overlay adds PREVIOUS_DATABASE and HAND_OVER_AT to helper-settings.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # This retires the previous store for good. Running it again changes nothing.
  - target: {kind: Job, name: helper-init}
    patch: |
      - op: add
        path: /spec/template/spec/initContainers/0/args/-
        value: --after=postgresql://helper_owner@$(PREVIOUS_DATABASE)
      - op: add
        path: /spec/template/spec/initContainers/0/args/-
        value: --at=$(HAND_OVER_AT)
