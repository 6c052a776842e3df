apiVersion: apps/v1
kind: Deployment
metadata:
  name: hushbeat-dashboard
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: dashboard}
  template:
    metadata:
      labels: {app.kubernetes.io/component: dashboard}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dashboard
          image: hushbeat
          args:
            - dashboard
            - postgresql://hushbeat_reader@$(DATABASE)
            - --host=0.0.0.0
            - --port=8050
            - --allowed-host=$(DASHBOARD_HOST)
          envFrom:
            - configMapRef: {name: hushbeat-settings}
          env:
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: hushbeat-postgres, key: reader}}
            - name: HUSHBEAT_TOKEN
              valueFrom: {secretKeyRef: {name: hushbeat-dashboard, key: token}}
          ports:
            - {name: http, containerPort: 8050}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          # Not /healthz: a restart does not bring the store back.
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 30
          volumeMounts:
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: postgres-ca, configMap: {name: hushbeat-postgres-ca}}
---
apiVersion: v1
kind: Service
metadata:
  name: hushbeat-dashboard
spec:
  selector: {app.kubernetes.io/component: dashboard}
  ports:
    - {name: http, port: 80, targetPort: http}
