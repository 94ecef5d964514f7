# The image of the Dockerfile, behind an ingress that ends TLS. First:
#
#   kubectl create configmap indusagi-mcp --from-file=mcp.json
#   kubectl create secret generic indusagi-mcp \
#     --from-literal=INDUSAGI_MCP_TOKEN="$(openssl rand -hex 32)" \
#     --from-literal=INDUSAGI_MCP_STATE_KEY="$(openssl rand -hex 32)"
#
# It has one replica, because the memory server keeps its files on that replica's volume. Before you add
# more, read "Replicas" in docs/forwarding.md.

apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: indusagi-mcp
spec:
  serviceName: indusagi-mcp
  replicas: 1
  selector:
    matchLabels: { app: indusagi-mcp }
  template:
    metadata:
      labels: { app: indusagi-mcp }
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set variables that start with INDUSAGI_MCP_.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      containers:
        - name: gateway
          image: registry.example.com/indusagi-mcp:0.1.0
          ports:
            - { name: http, containerPort: 8080 }
          envFrom:
            - secretRef: { name: indusagi-mcp }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # The whole folder, with no subPath, so that --watch sees an edit of the ConfigMap.
            - { name: config, mountPath: /etc/indusagi-mcp }
            - { name: data, mountPath: /var/lib/indusagi-mcp, subPath: state }
            - { name: data, mountPath: /var/log/indusagi-mcp, subPath: audit }
            - { name: home, mountPath: /home/node }
      volumes:
        - name: config
          configMap: { name: indusagi-mcp }
        - name: home
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: indusagi-mcp
spec:
  selector: { app: indusagi-mcp }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: indusagi-mcp
spec:
  tls:
    - { hosts: [mcp.example.com], secretName: indusagi-mcp-tls }
  rules:
    - host: mcp.example.com
      http:
        paths:
          - path: /mcp
            pathType: Exact
            backend: { service: { name: indusagi-mcp, port: { name: http } } }
          - path: /.well-known/oauth-protected-resource
            pathType: Prefix
            backend: { service: { name: indusagi-mcp, port: { name: http } } }
