# The default Jobs. manifests.py adds the name, and gives each container its name, image and command.
apiVersion: batch/v1
kind: Job
metadata: {}
spec:
  parallelism: 1
  completions: 1
  backoffLimit: 1
  template:
    metadata:
      labels:
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: work, emptyDir: {}}
      containers:
        - workingDir: /work
          env:
            - {name: HOME, value: /work}
            - {name: TMPDIR, value: /work}
          envFrom:
            - secretRef: {name: peer-pods-secret, optional: true}
            - configMapRef: {name: peer-pods-cm, optional: true}
          volumeMounts:
            - {name: work, mountPath: /work}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
