limits:
  - name: order-writes
    desc: The order database takes 12 writes a second. Tighter than the gateway's 30, and holds for every caller
    resource: POST /orders
    threshold: 12
  - name: stock-row
    desc: Reservations of one item queue on one row lock, so a hot item gets 4 a second
    resource: stock.reserve
    key: [arg:0]
    threshold: 4
  - name: bank-pace
    desc: The bank's contract allows 10 charges a second, evenly spaced. Queue briefly rather than lose the sale
    resource: bank.charge
    algorithm: leaky-bucket
    threshold: 10
    maxWait: 500ms
  - name: lookups-at-once
    desc: Order lookups may hold at most 8 of the 20 database connections
    resource: GET /orders/{id}
    algorithm: concurrency
    threshold: 8
breakers:
  - name: bank-down
    desc: While the bank is failing, stop calling it. Orders are taken and charged later
    resource: bank.charge
    strategy: error-ratio
    threshold: 0.5
    minRequests: 8
    window: 5s
    openFor: 8s
