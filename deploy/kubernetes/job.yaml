apiVersion: apps/v1
kind: Deployment
metadata:
  name: hushbeat-job
spec:
  # A second copy during a rollout is safe, but would do the same work and share none of it.
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: job}
  template:
    metadata:
      labels: {app.kubernetes.io/component: job}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Fails, and is tried again, until hushbeat-init has made the store and granted its use.
        - name: await-store
          image: hushbeat
          args: [status, "postgresql://hushbeat_job@$(DATABASE)"]
          envFrom: &settings
            - configMapRef: {name: hushbeat-settings}
          env: &password
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: hushbeat-postgres, key: job}}
          volumeMounts:
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
          resources: &small
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        # On a store that exists, `init` only copies the lock out of it, and refuses another plan.
        - name: fetch-lock
          image: hushbeat
          args: [init, /plan/plan.toml, "--store=postgresql://hushbeat_job@$(DATABASE)"]
          envFrom: *settings
          env: *password
          volumeMounts:
            - {name: lock, mountPath: /plan}
            - {name: plan, mountPath: /plan/plan.toml, subPath: plan.toml}
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
          resources: *small
          securityContext: *confined
      containers:
        - name: job
          image: hushbeat
          args:
            - run
            - /plan/plan.lock.json
            - --log=$(LOG)
            - --kafka-config=/etc/kafka/job.properties
            - --store=postgresql://hushbeat_job@$(DATABASE)
            - --metrics-host=0.0.0.0
            - --metrics-port=9464
          envFrom: *settings
          env: *password
          ports:
            - {name: metrics, containerPort: 9464}
          # Being overdue must not restart the job: it would begin its catching up again.
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - exec hushbeat status "postgresql://hushbeat_job@$DATABASE" --max-overdue=10m
            periodSeconds: 60
            timeoutSeconds: 30
          livenessProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 30
            failureThreshold: 6
          volumeMounts:
            - {name: lock, mountPath: /plan, readOnly: true}
            - {name: kafka, mountPath: /etc/kafka}
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext: *confined
      volumes:
        - {name: lock, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: plan, configMap: {name: hushbeat-plan}}
        - {name: kafka, secret: {secretName: hushbeat-kafka}}
        - {name: postgres-ca, configMap: {name: hushbeat-postgres-ca}}
---
apiVersion: v1
kind: Service
metadata:
  name: hushbeat-metrics
spec:
  clusterIP: None
  # An overdue job is not ready, and that is when its metrics matter.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: job}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
