apiVersion: v1
kind: Service
metadata:
  name: mcpgw
spec:
  selector: {app.kubernetes.io/name: mcpgw}
  ports:
    - {name: http, port: 7411, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mcpgw
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mcpgw}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {mcpgw-client: "true"}
      ports:
        - {port: 7411}
  egress:
    - ports: # DNS
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to: # servers in this namespace
        - podSelector: {}
    - to: # public servers and package registries, but no private or link-local address
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - {port: 443}
