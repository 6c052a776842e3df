# The only pod that holds the owner's password. Running it again changes nothing.
apiVersion: batch/v1
kind: Job
metadata:
  name: hushbeat-init
spec:
  # No ttlSecondsAfterFinished: it would delete a failed Job too, and its logs with it.
  # A Job cannot be edited, so delete this one before an apply that changes the image or a setting.
  template:
    metadata:
      labels: {app.kubernetes.io/component: init}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: init
          image: hushbeat
          args: [init, /plan/plan.toml, "--store=postgresql://hushbeat_owner@$(DATABASE)"]
          envFrom: &settings
            - configMapRef: {name: hushbeat-settings}
          env: &password
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: hushbeat-postgres, key: owner}}
          volumeMounts:
            - {name: lock, mountPath: /plan}
            - {name: plan, mountPath: /plan/plan.toml, subPath: plan.toml}
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: grants
          image: postgres:17
          command: [psql, --file=/etc/hushbeat/grants.sql, "postgresql://hushbeat_owner@$(DATABASE)"]
          envFrom: *settings
          env: *password
          volumeMounts:
            - {name: grants, mountPath: /etc/hushbeat}
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext: *confined
      volumes:
        - {name: lock, emptyDir: {}}
        - {name: plan, configMap: {name: hushbeat-plan}}
        - {name: grants, configMap: {name: hushbeat-grants}}
        - {name: postgres-ca, configMap: {name: hushbeat-postgres-ca}}
