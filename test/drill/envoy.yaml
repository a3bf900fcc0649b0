# Envoy's adaptive concurrency filter before the order service.
static_resources:
  clusters:
    - name: orders
      load_assignment:
        cluster_name: orders
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: $SERVICE_PORT}
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: $LISTEN_PORT}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: drill
                http_filters:
                  - name: adaptive
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.adaptive_concurrency.v3.AdaptiveConcurrency
                      gradient_controller_config:
                        sample_aggregate_percentile: {value: 90}
                        concurrency_limit_params:
                          concurrency_update_interval: 0.1s
                        min_rtt_calc_params:
                          interval: 60s
                          request_count: 50
                          jitter: {value: 10}
                  - name: router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      routes:
                        - match: {prefix: /order/}
                          route: {cluster: orders}
