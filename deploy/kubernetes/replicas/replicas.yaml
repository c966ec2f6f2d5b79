# A Service for each replica gives the router an address that outlives the pod.
apiVersion: v1
kind: Service
metadata:
  name: mcpgw-0
spec:
  selector: {statefulset.kubernetes.io/pod-name: mcpgw-0}
  ports:
    - {name: http, port: 7411, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: mcpgw-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: mcpgw-1}
  ports:
    - {name: http, port: 7411, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mcpgw
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mcpgw}
