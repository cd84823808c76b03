# A standing cluster of eight GPUs, to submit to with --address. docs/cluster.md says what the secret holds.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: transduce}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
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
    - groupName: gpu
      replicas: 8
      minReplicas: 8
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: ray
              image: transduce:0.1.0
              envFrom: [{secretRef: {name: transduce-settings}}]
              resources:
                limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: "1"}
