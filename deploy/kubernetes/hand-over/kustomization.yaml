# Makes the base a successor of an earlier plan: see "Moving to a new plan" in docs/runbook.md.
# The overlay adds PREVIOUS_DATABASE and HAND_OVER_AT to hushbeat-settings. For ../admission it adds
# PREVIOUS_LOG too, and previous.lock.json to hushbeat-locks. List this after the other components.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # This retires the previous store for good. Running it again changes nothing.
  - target: {kind: Job, name: hushbeat-init}
    patch: |
      - op: add
        path: /spec/template/spec/initContainers/0/args/-
        value: --after=postgresql://hushbeat_owner@$(PREVIOUS_DATABASE)
      - op: add
        path: /spec/template/spec/initContainers/0/args/-
        value: --at=$(HAND_OVER_AT)
  - target: {kind: Deployment, name: hushbeat-(dashboard|publisher)}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: postgresql://hushbeat_reader@$(PREVIOUS_DATABASE)
  # The older plan's route comes first.
  - target: {kind: Deployment, name: hushbeat-gateway}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/1, value: --route}
      - {op: add, path: /spec/template/spec/containers/0/args/2, value: /locks/previous.lock.json}
      - {op: add, path: /spec/template/spec/containers/0/args/3, value: "$(PREVIOUS_LOG)"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--hand-over=$(HAND_OVER_AT)"}
  - target: {kind: Deployment, name: hushbeat-issuer}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: /locks/previous.lock.json}
