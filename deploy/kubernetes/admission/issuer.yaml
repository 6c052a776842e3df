apiVersion: apps/v1
kind: Deployment
metadata:
  name: hushbeat-issuer
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  # Each uses one core. They share the token keys and the quotas in their database.
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: hushbeat
      app.kubernetes.io/component: issuer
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
        - name: issuer
          image: hushbeat
          args:
            - issuer
            - /locks/plan.lock.json
            - --name=$(ISSUER_NAME)
            - --jwks=$(JWKS)
            - --jwt-issuer=$(JWT_ISSUER)
            - --jwt-audience=$(JWT_AUDIENCE)
            - --store=postgresql://hushbeat_issuer@$(ISSUER_DATABASE)
            - --host=0.0.0.0
            - --port=8071
            - --tls-cert=/etc/tls/tls.crt
            - --tls-key=/etc/tls/tls.key
            - --metrics-host=0.0.0.0
            - --metrics-port=9467
          envFrom:
            - configMapRef: {name: hushbeat-settings}
          env:
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: hushbeat-postgres, key: issuer}}
          ports:
            - {name: https, containerPort: 8071}
            - {name: metrics, containerPort: 9467}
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
            - {name: locks, mountPath: /locks}
            - {name: postgres-ca, mountPath: /etc/postgres-ca}
            - {name: tls, mountPath: /etc/tls}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      # 288 is 0440: the pod's group may read it, and no other user.
      volumes:
        - {name: locks, configMap: {name: hushbeat-locks}}
        - {name: postgres-ca, configMap: {name: hushbeat-postgres-ca}}
        - {name: tls, secret: {secretName: hushbeat-issuer-tls, defaultMode: 288}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hushbeat-issuer
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: issuer}
---
apiVersion: v1
kind: Service
metadata:
  name: hushbeat-issuer
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  selector: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: issuer}
  ports:
    - {name: https, port: 8071, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  name: hushbeat-issuer-metrics
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: issuer}
  ports:
    - {name: metrics, port: 9467, targetPort: metrics}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hushbeat-issuer
  labels: {app.kubernetes.io/name: hushbeat}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hushbeat, app.kubernetes.io/component: issuer}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: https}]
    # The metrics hold exact counts.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
  egress:
    - ports: [{port: 443}]  # the identity provider's keys
