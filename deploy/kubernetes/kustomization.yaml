# See docs/operate/deploy.md. Set the image here, and the host name in settings.env and ingress.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: belay
resources: [servers.yaml, ingress.yaml, runners.yaml]
configMapGenerator:
  - name: belay
    envs: [settings.env]
images:
  - name: belay
    newName: registry.example.com/belay
    newTag: latest
