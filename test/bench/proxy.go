package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/sluice-gateway/sluice/test/harness"
)

var javaWarmUp = flag.Duration("java-warm-up", time.Minute, "load on each of the Spring peer's paths before it is timed")

var _ = register("nginx", "CPU per request beside nginx's limit_req", func(t harness.T) {
	r := newRig(t)
	sluice, nginx := r.sluice("sluice", r.rules()), r.nginx(site{})
	printTable(comparisonHead, r.compare(sluice, nginx, proxied, 1.05, 0.9), r.compare(sluice, nginx, refused, 1.05, 0.9))
})

var _ = register("bodies", "the same, with large bodies", func(t harness.T) {
	r := newRig(t)
	sluice := r.sluice("sluice", r.rules())
	nginx, roomy := r.nginx(site{}), r.nginx(site{Buffer: "128k"})
	printTable(comparisonHead,
		r.compare(sluice, roomy, largeAnswer, 1.4, 1),
		r.compare(sluice, nginx, largePost, 1.1, 1),
		r.compare(sluice, nginx, workload{name: "chunked answer", path: "/api/chunked"}, 0, 0),
		r.compare(sluice, roomy, workload{name: "64 KiB in chunks", path: "/api/large-chunked"}, 0, 0))
})

var _ = register("traefik", "CPU per request beside Traefik with fastProxy", func(t harness.T) {
	r := newRig(t)
	sluice, traefik := r.sluice("sluice", r.rules()), r.traefik()
	printTable(comparisonHead, r.compare(sluice, traefik, proxied, 0.5, 0.33), r.compare(sluice, traefik, refused, 0.5, 0.33))
})

var _ = register("spring", "CPU per request beside Spring Cloud Gateway with Sentinel", func(t harness.T) {
	r := newRig(t)
	sluice, spring := r.sluice("sluice", r.rules()), r.spring(*javaWarmUp)
	printTable(comparisonHead, r.compare(sluice, spring, proxied, 0.25, 0.2), r.compare(sluice, spring, refused, 0.25, 0.2))
})

var _ = register("rules", "2,000 routes and 10,000 rules beside the three limits alone", func(t harness.T) {
	r := newRig(t)
	var routes, limits strings.Builder
	for i := range 2000 { // ahead of the routes in use, and sharing their first segment
		fmt.Fprintf(&routes, "  - {name: route-%d, desc: Filler, match: {paths: ['/api/v%d/items/{id}/**']}, upstreams: [http://%s]}\n", i, i, r.upstream)
		for j := range 5 {
			fmt.Fprintf(&limits, "  - {name: limit-%d-%d, desc: Filler, resource: route-%d, key: [header:X-Key-%d], threshold: 100}\n", i, j, i, j)
		}
	}
	many := strings.NewReplacer("routes:\n", "routes:\n"+routes.String(), "limits:\n", "limits:\n"+limits.String()).Replace(r.rules())
	printTable(comparisonHead, r.compare(r.sluice("many", many), r.sluice("few", r.rules()), proxied, 1.15, 0))
})

var _ = register("protocols", "TLS, HTTP/2 and new connections beside nginx", func(t harness.T) {
	r := newRig(t)
	cert, key := filepath.Join(r.dir, "cert.pem"), filepath.Join(r.dir, "key.pem")
	output(t, program(t, "openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=127.0.0.1", "-out", cert, "-keyout", key)
	plain, secure := r.sluice("sluice", r.rules()), r.sluice("sluice-tls", r.rules(), "--tls-cert", cert, "--tls-key", key)
	nginx := r.nginx(site{TLS: true, Listen: "ssl http2 deferred"})
	printTable(comparisonHead,
		r.compare(secure, nginx, workload{name: "TLS", path: proxied.path, tls: true}, 0, 0),
		r.compare(secure, nginx, workload{name: "HTTP/2 over TLS", path: proxied.path, tls: true, h2: true}, 1.6, 1.3),
		r.compare(secure, nginx, workload{name: "HTTP/2, one stream each", path: proxied.path, tls: true, h2: true, oneStream: true}, 1.6, 1.3),
		r.compare(plain, r.nginx(site{Listen: "deferred"}), workload{name: "new connection", path: proxied.path, reconnect: true}, 1.15, 1),
		r.compare(secure, nginx, workload{name: "new TLS connection", path: proxied.path, tls: true, reconnect: true}, 0, 0))
})

var _ = register("grpc", "a unary gRPC call beside nginx's grpc_pass", func(t harness.T) {
	r := newRig(t)
	r.upstream = harness.FreeAddr(t)
	listener, err := net.Listen("tcp", r.upstream)
	check(t, "listen", err)
	var served atomic.Int64
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, in any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		served.Add(1)
		return next(ctx, in)
	}))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }() // a failure shows in the count below
	t.Cleanup(server.Stop)

	call := workload{name: "gRPC", path: healthpb.Health_Check_FullMethodName, h2: true, grpc: true}
	sluice := r.sluice("sluice", strings.Replace(r.rules(), "/api/**", call.path, 1))
	// A failed gRPC call has status 200 too, so the load cannot tell.
	if sent := r.measure(sluice, call).requests; served.Load() < int64(sent) {
		t.Fatalf("of %d calls, only %d reached the service", sent, served.Load())
	}
	printTable(comparisonHead, r.compare(sluice, r.nginx(site{GRPC: true, Listen: "http2"}), call, 1.5, 1))
})
