# Apply this in the namespace of the chart that values.yaml sets up: kubectl apply --filename workloads.yaml

# The code server has no authentication and launches any job, so only the UI and the daemon may connect to it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: blobproc-code-server
spec:
  podSelector:
    matchLabels: {component: user-deployments, deployment: blobproc}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: component, operator: In, values: [dagster-webserver, dagster-daemon]}
      ports:
        - port: 3030
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: blobproc-coordinator
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: blobproc-receiver
spec:
  replicas: 2
  serviceName: blobproc-receiver
  selector:
    matchLabels: {app: blobproc-receiver}
  template:
    metadata:
      labels: {app: blobproc-receiver}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: receiver
          image: registry.example.org/blobproc:2.0.0
          args: [blobproc, serve, --addr, "0.0.0.0:8000"]
          envFrom:
            - secretRef: {name: blobproc}
          ports:
            - containerPort: 8000
          readinessProbe: # uploads depend only on the spool
            tcpSocket: {port: 8000}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: spool, mountPath: /var/lib/blobproc}
  # An upload is acknowledged before it reaches S3, so the spool has to outlive the pod.
  volumeClaimTemplates:
    - metadata:
        name: spool
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: blobproc-receiver
spec:
  selector: {app: blobproc-receiver}
  ports:
    - port: 8000
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blobproc-worker
spec:
  replicas: 4
  selector:
    matchLabels: {app: blobproc-worker}
  template:
    metadata:
      labels: {app: blobproc-worker}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: registry.example.org/blobproc:2.0.0
          args: [blobproc, worker, --workers, "4"]
          envFrom:
            - secretRef: {name: blobproc}
          resources:
            requests: {cpu: "4", memory: 4Gi}
            limits: {memory: 8Gi}
