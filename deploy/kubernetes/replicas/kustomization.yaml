# Two gateways on one Redis, behind a router that keeps each named session on
# its replica. It needs the base's Secret, and this one:
#   kubectl create secret generic mcpgw-redis --from-literal=password="$(openssl rand -hex 24)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base
  - replicas.yaml
  - redis.yaml
  - router.yaml

configMapGenerator:
  - name: mcpgw-router
    files: [router.conf]

patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: mcpgw
      spec:
        replicas: 2
        minReadySeconds: 10 # the router must reach one again before the next stops
        template:
          spec:
            containers:
              - name: mcpgw
                env:
                  - name: REDIS_PASSWORD
                    valueFrom:
                      secretKeyRef: {name: mcpgw-redis, key: password}
                  - name: MCPGW_STORE
                    value: redis://:$(REDIS_PASSWORD)@mcpgw-redis:6379
  - patch: |
      apiVersion: v1
      kind: Service
      metadata:
        name: mcpgw
      spec:
        selector: {app.kubernetes.io/name: mcpgw-router}
