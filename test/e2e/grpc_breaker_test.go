package e2e

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluice-gateway/sluice/test/harness"
)

// failingHealth sends its header, and then fails.
type failingHealth struct {
	health.UnimplementedHealthServer
	calls atomic.Int32
}

func (h *failingHealth) Check(ctx context.Context, _ *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	h.calls.Add(1)
	if err := grpc.SendHeader(ctx, nil); err != nil {
		return nil, err
	}
	return nil, status.Error(codes.Internal, "the database is away")
}

func TestABreakerOpensOnAGRPCServerThatFailsAfterItsHeader(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	service, server := new(failingHealth), grpc.NewServer()
	health.RegisterHealthServer(server, service)
	go func() { _ = server.Serve(listener) }() // ends with Stop
	defer server.Stop()
	gateway := harness.StartGateway(t, "--rules", harness.WriteFile(t, "rules.yaml", `
routes: [{name: all, desc: d, match: {paths: [/**]}, upstreams: ["h2c://`+listener.Addr().String()+`"]}]
breakers: [{name: errors, desc: d, resource: all, strategy: error-count, threshold: 2, minRequests: 1, window: 1h, openFor: 1h}]`))
	conn, err := grpc.NewClient(gateway.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for range 10 {
		_, err = health.NewHealthClient(conn).Check(t.Context(), nil)
	}
	if calls := service.calls.Load(); calls != 3 || status.Code(err) != codes.ResourceExhausted {
		t.Errorf("%d of 10 calls reached the service, and the last got %v", calls, err)
	}
}
