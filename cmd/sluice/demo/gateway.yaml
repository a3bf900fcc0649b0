routes:
  - name: shop-catalogue
    desc: Item pages. Cheap to serve, and most of the traffic
    match: {paths: ["/shop/items/{id}"], methods: [GET]}
    upstreams: [http://127.0.0.1:1]
    stripPrefix: 1
  - name: shop-orders
    desc: Order service. It has tighter limits of its own, in the app "order"
    match: {paths: [/shop/orders/**]}
    upstreams: [http://127.0.0.1:1]
    stripPrefix: 1
    timeout: 3s
  - name: shop-search
    desc: Search. It has a few workers, and scrapers want them all
    match: {paths: [/shop/search], methods: [GET]}
    upstreams: [http://127.0.0.1:1]
    stripPrefix: 1
groups:
  - name: browsing
    desc: Shed first, as a buyer can reload a page
    match: {paths: [/shop/items/**]}
    priority: low
  - name: checkout
    desc: Placing an order. Shed last, as this is the revenue
    match: {paths: [/shop/orders], methods: [POST]}
    priority: high
limits:
  - name: per-user
    desc: Stops one account from scripting the sale. Nobody clicks three times a second for long
    resource: shop-orders
    key: [header:X-User-Id]
    algorithm: token-bucket
    threshold: 3
    burst: 6
    exceptions: {call-centre: 30}
  - name: hot-item
    desc: Keeps the item on the front page from crowding out the rest of the catalogue
    resource: shop-catalogue
    key: [param:id]
    threshold: 20
  - name: checkout-total
    desc: Outer bound for checkout. The order service's own limit should trip before this does
    resource: checkout
    threshold: 30
  - name: search-capacity
    desc: Whatever search can take right now. When scrapers come or the index is slow, they are refused before the buyers
    resource: shop-search
    algorithm: adaptive
    fairBy: [header:X-User-Id]
  - name: catalogue-trial
    desc: Would a smaller catalogue tier do? Watch the would-be refusals through one peak before enforcing
    resource: shop-catalogue
    threshold: 45
    mode: shadow
breakers:
  - name: orders-failing
    desc: Gives the order service room to recover when most calls to it fail
    resource: shop-orders
    strategy: error-ratio
    threshold: 0.6
    minRequests: 20
access:
  - name: banned-accounts
    desc: Accounts caught reselling. The fraud team owns this list
    resource: checkout
    key: [header:X-User-Id]
    deny: [buyer-13, buyer-66]
system:
  - name: last-line
    desc: Sheds browsing before the gateway runs out of connections
    maxConcurrency: 2000
