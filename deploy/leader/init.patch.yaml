# Each new container is a copy of the one before it, with its confinement and its password.
- {op: copy, from: /spec/template/spec/initContainers/0, path: /spec/template/spec/initContainers/1}
- {op: replace, path: /spec/template/spec/initContainers/1/name, value: share-init}
- op: replace
  path: /spec/template/spec/initContainers/1/args
  value: [init, /plan/plan.lock.json, --shares, "--store=postgresql://hushbeat_owner@$(SHARE_DATABASE)"]
- {op: copy, from: /spec/template/spec/containers/0, path: /spec/template/spec/containers/1}
- {op: replace, path: /spec/template/spec/containers/1/name, value: share-grants}
- op: replace
  path: /spec/template/spec/containers/1/command
  value: [psql, --file=/etc/hushbeat/share-grants.sql, "postgresql://hushbeat_owner@$(SHARE_DATABASE)"]
- op: replace
  path: /spec/template/spec/containers/1/volumeMounts
  value:
    - {name: share-grants, mountPath: /etc/hushbeat}
    - {name: postgres-ca, mountPath: /etc/postgres-ca}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: share-grants, configMap: {name: hushbeat-share-grants}}
