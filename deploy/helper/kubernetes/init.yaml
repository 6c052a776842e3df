# The only pod that holds the owner's password. Running it again changes nothing.
# A Job cannot be edited, so delete this one before an apply that changes the image or a setting.
apiVersion: batch/v1
kind: Job
metadata:
  name: helper-init
spec:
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
          args:
            - init
            - /etc/lock/plan.lock.json
            - --shares
            - --store=postgresql://helper_owner@$(DATABASE)
          envFrom: &settings
            - configMapRef: {name: helper-settings}
          env: &password
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: helper-postgres, key: owner}}
          volumeMounts:
            - {name: lock, mountPath: /etc/lock}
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
          command: [psql, --file=/etc/hushbeat/grants.sql, "postgresql://helper_owner@$(DATABASE)"]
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
        - {name: lock, configMap: {name: helper-lock}}
        - {name: grants, configMap: {name: helper-grants}}
        - {name: postgres-ca, configMap: {name: helper-postgres-ca}}
