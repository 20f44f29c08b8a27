# A StatefulSet, since a runner's home keeps its id, its outbox and its clones.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: belay-runner
spec:
  serviceName: belay-runner
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: belay
      app.kubernetes.io/component: runner
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A stop waits for the live runs.
      terminationGracePeriodSeconds: 3600
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: runner
          # Build on it with your agents and your projects' toolchains.
          image: belay
          # The link needs TLS, so it goes through the ingress.
          args: [runner, --server, "$(BELAY_PUBLIC_URL)", --max-runs, "4"]
          envFrom:
            - configMapRef: {name: belay}
            - secretRef: {name: belay-runner}
          resources:
            requests: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/belay}
  volumeClaimTemplates:
    - metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
