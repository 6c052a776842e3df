apiVersion: apps/v1
kind: Deployment
metadata:
  name: hushbeat-publisher
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  # A target has one publisher at a time, and refuses a second.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: hushbeat
      app.kubernetes.io/component: publisher
  template:
    metadata:
      labels: *labels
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
        - name: publisher
          image: hushbeat
          args:
            - publish
            - postgresql://hushbeat_reader@$(DATABASE)
            - --to=$(TARGET)
            - --follow
            - --roll-ups
            - --metrics-host=0.0.0.0
            - --metrics-port=9465
          envFrom:
            - configMapRef: {name: hushbeat-settings}
          env:
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: hushbeat-postgres, key: reader}}
            - name: HUSHBEAT_TARGET_PASSWORD
              valueFrom: {secretKeyRef: {name: hushbeat-postgres, key: publisher}}
          ports:
            - {name: metrics, containerPort: 9465}
          livenessProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 30
            failureThreshold: 6
          volumeMounts:
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: postgres-ca, configMap: {name: hushbeat-postgres-ca}}
---
apiVersion: v1
kind: Service
metadata:
  name: hushbeat-publisher-metrics
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: publisher}
  ports:
    - {name: metrics, port: 9465, targetPort: metrics}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hushbeat-publisher
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: publisher}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
