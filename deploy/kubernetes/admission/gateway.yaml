apiVersion: apps/v1
kind: Deployment
metadata:
  name: hushbeat-gateway
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  # Each uses one core. They share the key, and the spent tokens in their database.
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: hushbeat
      app.kubernetes.io/component: gateway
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
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: gateway
          image: hushbeat
          args:
            - gateway
            - --route
            - /locks/plan.lock.json
            - $(LOG)
            - --kafka-config=/etc/gateway/kafka.properties
            - --key=/etc/gateway/gateway.key
            - --issuer=$(ISSUER)
            - --issuer-ca=/etc/issuer-ca/ca.crt
            - --store=postgresql://hushbeat_gateway@$(GATEWAY_DATABASE)
            - --host=0.0.0.0
            - --port=8070
            - --tls-cert=/etc/tls/tls.crt
            - --tls-key=/etc/tls/tls.key
            - --metrics-host=0.0.0.0
            - --metrics-port=9466
          envFrom:
            - configMapRef: {name: hushbeat-settings}
          env:
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: hushbeat-postgres, key: gateway}}
          ports:
            - {name: https, containerPort: 8070}
            - {name: metrics, containerPort: 9466}
          # /healthz answers while other services are away, which a restart would not bring back.
          startupProbe:
            httpGet: &healthz {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: *healthz
            timeoutSeconds: 10
          livenessProbe:
            httpGet: *healthz
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          # Go on answering until the Service has stopped sending requests here.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          volumeMounts:
            - {name: gateway, mountPath: /etc/gateway}
            - {name: issuer-ca, mountPath: /etc/issuer-ca}
            - {name: locks, mountPath: /locks}
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
            - {name: tls, mountPath: /etc/tls}
          # Its 4,096 TLS connections can take 1.3 GB.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      # 288 is 0440: the pod's group may read it, and no other user.
      volumes:
        - {name: gateway, secret: {secretName: hushbeat-gateway, defaultMode: 288}}
        - {name: issuer-ca, configMap: {name: hushbeat-issuer-ca}}
        - {name: locks, configMap: {name: hushbeat-locks}}
        - {name: postgres-ca, configMap: {name: hushbeat-postgres-ca}}
        - {name: tls, secret: {secretName: hushbeat-gateway-tls, defaultMode: 288}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hushbeat-gateway
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: gateway}
---
apiVersion: v1
kind: Service
metadata:
  name: hushbeat-gateway
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  selector: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: gateway}
  ports:
    - {name: https, port: 8070, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  name: hushbeat-gateway-metrics
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: gateway}
  ports:
    - {name: metrics, port: 9466, targetPort: metrics}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hushbeat-gateway
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: https}]
    # The metrics hold exact counts.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
  egress:
    - ports: [{port: 9093}]
    - ports: [{port: 8071}, {port: 443}]  # the issuer, in this cluster or another
