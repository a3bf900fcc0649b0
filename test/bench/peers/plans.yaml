routes:
  - {name: api, desc: Passes, match: {paths: [/api/**]}, upstreams: ["http://{{.Upstream}}"]}
limits:
  - name: monthly
    desc: Refuses all who lack a verified token or the tier
    resource: api
    key: [jwt:sub]
    missing: reject
    algorithm: fixed-window
    window: month
    scope: cluster
    threshold: 0
    tiers: {pro: 1000000000}
  - {name: capacity, desc: Whatever the upstream can take, resource: api, algorithm: adaptive, maxWait: 5s}
