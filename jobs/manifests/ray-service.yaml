# The endpoint, on port 8000 of the service transduce-endpoint-serve-svc. The secret must hold TRANSDUCE_API_KEY.
apiVersion: ray.io/v1
kind: RayService
metadata: {name: transduce-endpoint}
spec:
  # No watcher follows aliases here, so name a version, and apply this file again to change it.
  serveConfigV2: |
    http_options: {host: 0.0.0.0, port: 8000}
    logging_config: {enable_access_log: false}
    applications:
      - name: transduce
        route_prefix: /
        import_path: orchestrator.serving.application:build
        args:
          models: [en-de/1]
          min_replicas: 1
          max_replicas: 4
          cpus_per_replica: 4
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: ray
              image: transduce:0.1.0
              envFrom: [{secretRef: {name: transduce-settings}}]
              env:
                - {name: RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH, value: orchestrator.serving.front.middlewares}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: ray
                image: transduce:0.1.0
                envFrom: [{secretRef: {name: transduce-settings}}]
                env:
                  - {name: RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH, value: orchestrator.serving.front.middlewares}
                resources:
                  limits: {cpu: "4", memory: 8Gi}
