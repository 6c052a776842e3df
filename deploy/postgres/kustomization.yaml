# Kustomize reads no file outside a base's own folder, so ../kubernetes takes the script from here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: hushbeat-grants
    files: [grants.sql]
