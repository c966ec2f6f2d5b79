apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mcpgw-redis
spec:
  serviceName: mcpgw-redis
  selector:
    matchLabels: {app.kubernetes.io/name: mcpgw-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mcpgw-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7-alpine
          # A call id that Redis forgets could run twice, so it syncs each write and evicts nothing.
          args: [redis-server, --appendonly, "yes", --appendfsync, always,
                 --maxmemory, 1536mb, --maxmemory-policy, noeviction, --requirepass, "$(REDIS_PASSWORD)"]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: mcpgw-redis, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: mcpgw-redis
spec:
  selector: {app.kubernetes.io/name: mcpgw-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mcpgw-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mcpgw-redis}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mcpgw}
      ports:
        - {port: 6379}
