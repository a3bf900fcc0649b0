# docs/guides/kubernetes.md explains these.

# No image is published: build one from the repository's Dockerfile.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# It takes anything in `defaults`, but inherits no replicas, autoscaled, flags, secrets or service.
# It needs secrets.database.
console:
  enabled: true
  replicas: 2
  autoscaled: false
  flags: {}
  secrets: {}
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 250m, memory: 768Mi}
    limits: {memory: 768Mi}

# The console that instances connect to, if not this release's.
consoleURL: ""

# Pools of instances, by name. Each takes anything in `defaults`, needs secrets.token, and may have:
#   app: shop                # the pool's name if left out
#   labels: {zone: a}        # for a canary to choose by, beside `pool` and `node`
#   fallbackRules: ""        # a rule file's text
gateways: {}
# A decider's Service keeps each caller on one pod, as /done must go where /check went.
# If only proxies ask, `service: {sessionAffinity: None}` spreads their connections.
deciders: {}

defaults:
  replicas: 2
  autoscaled: false # true leaves the number of replicas to an autoscaler of yours
  maxUnavailable: 1 # of the disruption budget
  # Flags of the command, such as {trusted-proxies: 10.0.0.0/8}.
  flags: {}
  # Flags whose values are in Secrets of yours, such as {redis: {name: sluice, key: redis}}.
  secrets: {}
  env: []
  # No limit on CPU, as throttling would add to every request's latency.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 512Mi}
  service:
    type: ClusterIP
    annotations: {}
  # How long a pod serves on, unready, after SIGTERM: longer than your load balancer takes to drop it.
  shutdownDelaySeconds: 10
  # That delay, 25 s for requests to end, and some for the last counts.
  terminationGracePeriodSeconds: 45
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # For files that flags name, such as a certificate.
  volumes: []
  volumeMounts: []
