# One gateway. It needs a Secret:
#   kubectl create secret generic mcpgw --from-literal=admin-key="$(openssl rand -hex 24)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - gateway.yaml
  - network.yaml

images:
  - name: mcpgw
    newTag: dev

configMapGenerator:
  - name: mcpgw
    files: [config.json]
    options:
      disableNameSuffixHash: true # an edit reloads the gateway, where a new name would restart it
