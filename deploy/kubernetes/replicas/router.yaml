apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcpgw-router
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: mcpgw-router}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mcpgw-router}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nginx
          image: nginxinc/nginx-unprivileged:1.28-alpine
          ports:
            - {name: http, containerPort: 7411}
          readinessProbe:
            tcpSocket: {port: http}
          lifecycle:
            preStop: # until the Service stops sending to it
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nginx/conf.d, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: mcpgw-router}
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mcpgw-router
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mcpgw-router}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {mcpgw-client: "true"}
      ports:
        - {port: 7411}
