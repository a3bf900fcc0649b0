# Every field of the rule file. A test fails when the model has one that this lacks.
settings:
  originHeader: X-Caller
  envoyOverrides: shadow
  jwt: {jwks: "http://127.0.0.1:9/keys", issuer: "https://id.shop.test", audience: shop}
routes:
  - name: orders
    desc: 订单服务, with a tenth of its traffic on the canary
    match:
      paths: ["/api/order/{id}/**"]
      regex: ['/v\d+/order']
      methods: [GET, POST]
      hosts: ["*.shop.test"]
      headers: {X-Channel: {prefix: app}, X-Tenant: {contains: east}}
      query: {view: {regex: full|short}, lang: {exact: zh}}
    upstreams: [lb://order-service, "http://127.0.0.1:9"]
    weights: {"lb://order-service": 9}
    stripPrefix: 1
    rewrite: {regex: ^/order/(.*), to: /$1}
    prefixPath: /internal
    preserveHost: true
    requestHeaders: {remove: [X-Debug], set: {X-Edge: sluice}, add: {Via: sluice}}
    responseHeaders: {remove: [Server]}
    cors: {origins: ["https://*.shop.test"], methods: [GET], headers: [X-Tenant], exposeHeaders: [X-Total], credentials: true, maxAge: 10m}
    connectTimeout: 1s
    timeout: 5s
    idleTimeout: 1m
    cancelOnHangUp: true
groups:
  - {name: counted, desc: Lets three requests by, match: {paths: [/counted]}, priority: low}
  - {name: closed, desc: Refuses everything, match: {paths: [/closed]}, priority: high}
  - {name: metered, desc: What customers pay for, match: {paths: [/metered]}}
limits:
  - {name: three, desc: Three a day, resource: counted, threshold: 3, window: 24h}
  - name: shut
    desc: The sale is over
    resource: closed
    threshold: 0
    refusal: {status: 410, body: Sold out, contentType: text/plain, headers: {X-Sale: over}}
  - name: per-user
    desc: Stops one account from scripting the sale
    resource: orders
    key: [header:X-User-Id, param:id]
    missing: skip
    algorithm: token-bucket
    threshold: 50
    burst: 100
    cost: 2
    exceptions: {"vip-1,7": 500}
    scope: cluster
    outage: share
    outageThreshold: 20
    flowId: 1001
  - {name: pay, desc: The bank allows 50 a second, resource: orders, algorithm: leaky-bucket, threshold: 50, maxWait: 200ms, warmUp: 10s}
  - name: bots
    desc: Crawlers get little
    resource: order.*
    regex: true
    key: [header:User-Agent]
    keyFilter: {contains: bot}
    algorithm: fixed-window
    threshold: 0.5
    mode: shadow
    refusal: {redirect: /busy}
  - {name: reports, desc: Reads give way to writes, resource: report, related: orders, origin: other, threshold: 100}
  - {name: stock, desc: Only within checkout, resource: stock, chain: checkout, algorithm: concurrency, threshold: 8, mode: "off"}
  - {name: legacy, desc: A group that Java defines, resource: legacy-api, apiGroup: true, threshold: 10}
  - {name: room, desc: What search can take, resource: search, algorithm: adaptive, fairBy: [header:X-User-Id, ip]}
  - name: included
    desc: What each plan includes in 24 hours
    resource: metered
    key: [query:customer]
    window: 24h
    threshold: 2
    tiers: {pro: 1000}
    banFor: 30d
    scope: cluster
  - name: monthly
    desc: The model's tokens in each plan
    resource: assistant
    key: [jwt:sub]
    algorithm: fixed-window
    window: month
    timeZone: Asia/Shanghai
    threshold: 10000
    tiers: {pro: 1000000}
    tierBy: jwt:plan
    costFrom: header:X-Tokens-Used
    scope: cluster
  - {name: logins, desc: Credential stuffing, resource: login, key: [body:username], threshold: 5, window: 10m, countWhen: {status: [401]}, banFor: 15m}
  - {name: edge, desc: Any plan, resource: edge, descriptor: [plan], key: [descriptor:plan], threshold: 5}
  - {name: edge-vip, desc: Lifts the plan's limit, resource: edge, descriptor: ["vip=yes"], replaces: [edge], threshold: 50}
breakers:
  - name: slow-orders
    desc: Gives a slow order service room
    resource: order.*
    regex: true
    mode: shadow
    strategy: slow-ratio
    slowerThan: 300ms
    threshold: 0.5
    minRequests: 20
    window: 5s
    openFor: 15s
    probeTimeout: 2s
    fallback: {status: 200, body: '{"orders":[]}'}
access:
  - {name: partners, desc: Partner networks only, resource: orders, key: [ip], allow: [192.0.2.0/24, "2001:db8::/32"]}
  - {name: banned, desc: Known scripts, resource: order.*, regex: true, mode: shadow, key: [cookie:session], deny: ["sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae"]}
system:
  - {name: last-line, desc: Sheds load before the host falls over, mode: shadow, maxCpu: 0.8, maxLoad: 64, maxQps: 9000, maxConcurrency: 500, maxLatency: 2s, fairBy: [ip]}
