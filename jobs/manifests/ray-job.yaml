# Trains the paper's base model on a cluster that lasts as long as the job. docs/cluster.md says what the secret holds.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: transduce-base}
spec:
  # This runs on the head node. To continue a run, put `jobs resume ID` in place of `train` and its keys.
  entrypoint: >-
    transduce train base storage=s3://my-bucket/transduce train.workers=8
    --register en-de --address http://127.0.0.1:8265
  shutdownAfterJobFinishes: true
  rayClusterSpec:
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
      # One pod takes all of a node's GPUs, since NCCL cannot use NVLink between pods.
      - groupName: gpu
        replicas: 1
        minReplicas: 1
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
