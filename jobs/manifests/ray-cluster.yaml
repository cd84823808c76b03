# A standing head to submit to with --address, and eight GPUs while a job needs them.
# docs/cluster.md says what the secret holds.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: transduce}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  # Only the second version of the autoscaler can tell a submission whether its workers will come.
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 600}
  headGroupSpec:
    # The head runs job drivers and prepares corpora. With no CPUs to offer, it gets no training worker.
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - name: ray
            image: transduce:0.1.0
            envFrom: [{secretRef: {name: transduce-settings}}]
            resources:
              limits: {cpu: "4", memory: 32Gi}
  workerGroupSpecs:
    # One pod takes all of a node's GPUs, since NCCL cannot use NVLink between pods.
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 1
      rayStartParams: {}
      template:
        spec:
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: ray
              image: transduce:0.1.0
              envFrom: [{secretRef: {name: transduce-settings}}]
              resources:
                limits: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "8"}
