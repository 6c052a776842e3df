- {op: add, path: /spec/template/spec/containers/0/args/-, value: "--helper=$(HELPER)"}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --helper-ca=/etc/helper-ca/ca.crt}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: --key=/etc/key/leader.key}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: "--share-log=$(SHARE_LOG)"}
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --share-store=postgresql://hushbeat_job@$(SHARE_DATABASE)
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: key, mountPath: /etc/key}
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: helper-ca, mountPath: /etc/helper-ca}
# 288 is 0440: the pod's group may read it, and no other user.
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: key, secret: {secretName: hushbeat-key, defaultMode: 288}}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: helper-ca, configMap: {name: hushbeat-helper-ca}}
