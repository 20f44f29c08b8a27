# The controller must pass WebSockets, leave event streams unbuffered, and allow large uploads.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: belay
spec:
  tls:
    - hosts: [belay.example.com]
      secretName: belay-tls
  rules:
    - host: belay.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: belay
                port: {name: http}
