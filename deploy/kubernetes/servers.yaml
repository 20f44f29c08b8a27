# A StatefulSet, since a server's home keeps its operator's token and its connectors' state.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: belay-server
spec:
  serviceName: belay
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: belay
      app.kubernetes.io/component: server
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # Or a Service would put variables of its own among Belay's.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        # Or each start would open the home's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: belay
          args: [serve, --no-runner]
          envFrom:
            - configMapRef: {name: belay}
            - secretRef: {name: belay-server}
          ports:
            - {name: http, containerPort: 7410}
          readinessProbe:
            httpGet: {path: /api/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
          # Not /api/health: a restart does not mend a database that is away.
          livenessProbe:
            tcpSocket: {port: http}
          lifecycle:
            # Time for the ingress to stop sending requests.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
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
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: belay
spec:
  selector:
    app.kubernetes.io/name: belay
    app.kubernetes.io/component: server
  ports:
    - {name: http, port: 7410, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: belay-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: belay
      app.kubernetes.io/component: server
