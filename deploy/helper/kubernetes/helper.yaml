apiVersion: apps/v1
kind: Deployment
metadata:
  name: helper
spec:
  # The leader waits for a helper that is away, so a rollout needs no second copy.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: helper}
  template:
    metadata:
      labels: {app.kubernetes.io/component: helper}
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
        # Fails, and is tried again, until helper-init has made the store and granted its use.
        - name: helper
          image: hushbeat
          args:
            - helper
            - /etc/lock/plan.lock.json
            - --key=/etc/key/helper.key
            - --share-log=$(SHARE_LOG)
            - --kafka-config=/etc/kafka/helper.properties
            - --share-store=postgresql://helper_service@$(DATABASE)
            - --host=0.0.0.0
            - --port=8060
            - --tls-cert=/etc/tls/tls.crt
            - --tls-key=/etc/tls/tls.key
            - --metrics-host=0.0.0.0
            - --metrics-port=9464
          envFrom:
            - configMapRef: {name: helper-settings}
          env:
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: helper-postgres, key: service}}
          ports:
            - {name: https, containerPort: 8060}
            - {name: metrics, containerPort: 9464}
          # Not `status --max-overdue`: an overdue helper catches up only if its leader reaches it.
          readinessProbe:
            httpGet: {scheme: HTTPS, path: /healthz, port: https}
            timeoutSeconds: 10
          livenessProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 30
            failureThreshold: 6
          volumeMounts:
            - {name: lock, mountPath: /etc/lock}
            - {name: key, mountPath: /etc/key}
            - {name: tls, mountPath: /etc/tls}
            - {name: kafka, mountPath: /etc/kafka}
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: lock, configMap: {name: helper-lock}}
        # 288 is 0440: the pod's group may read it, and no other user.
        - {name: key, secret: {secretName: helper-key, defaultMode: 288}}
        - {name: tls, secret: {secretName: helper-tls, defaultMode: 288}}
        - {name: kafka, secret: {secretName: helper-kafka, defaultMode: 288}}
        - {name: postgres-ca, configMap: {name: helper-postgres-ca}}
---
apiVersion: v1
kind: Service
metadata:
  name: helper
spec:
  type: LoadBalancer
  # This keeps the caller's address, by which network.yaml admits the leader.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/component: helper}
  ports:
    - {name: https, port: 8060, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  name: helper-metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: helper}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
