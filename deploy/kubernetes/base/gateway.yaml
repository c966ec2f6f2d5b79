apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mcpgw
spec:
  replicas: 1
  serviceName: mcpgw
  selector:
    matchLabels: {app.kubernetes.io/name: mcpgw}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mcpgw}
    spec:
      automountServiceAccountToken: false # every stdio server could read it
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # calls get 25 s, and then the servers are stopped
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each start would open the private state to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mcpgw
          image: mcpgw
          ports:
            - {name: http, containerPort: 7411}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: # mostly for the servers
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: # whole folders, since a subPath never gets updates
            - {name: config, mountPath: /etc/mcpgw, readOnly: true}
            - {name: secrets, mountPath: /etc/mcpgw-secrets, readOnly: true}
            - {name: state, mountPath: /var/lib/mcpgw}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: mcpgw}
        - name: secrets
          secret: {secretName: mcpgw}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
