package decide

import (
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice-gateway/sluice/internal/agent/gateway"
)

const (
	// maxMessage holds Envoy's largest request headers, several times over.
	maxMessage = 256 << 10
	// maxStreams bounds one connection's calls. Envoy opens another connection for more.
	maxStreams = 1024
	// streamWorkers keep their grown stacks from call to call. When all are busy, a call gets a new goroutine.
	streamWorkers = 128
	// fixedWindow is ample for calls this small, and spares the pings by which gRPC would size it.
	fixedWindow = 1 << 20
	// pingAfter finds a caller that has vanished. A caller may itself ping as often as minPingGap.
	pingAfter  = 2 * time.Minute
	minPingGap = 100 * time.Millisecond
	watchEvery = time.Second
)

func (s *Server) newGRPCServer(more ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(more, grpc.MaxRecvMsgSize(maxMessage))...)
	rls.RegisterRateLimitServiceServer(server, envoyService{Server: s})
	health.RegisterHealthServer(server, healthService{server: s})
	return server
}

// ServeGRPC implements gateway.Front.
func (s *Server) ServeGRPC(ctx context.Context, connections net.Listener) {
	server := s.newGRPCServer(
		grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(gateway.MaxHeaderBytes), grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(maxMessage), grpc.StaticConnWindowSize(fixedWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, MaxConnectionIdle: s.opts.IdleTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingGap, PermitWithoutStream: true}),
	)
	go func() { _ = server.Serve(connections) }() // ends only by the stop below
	<-ctx.Done()
	close(s.stopping)
	server.GracefulStop()
}

// ServeHTTP implements gateway.Front.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.stray.ServeHTTP(w, r) }

func (s *Server) callHasToken(ctx context.Context) bool {
	return s.opts.Token == "" ||
		slices.ContainsFunc(metadata.ValueFromIncomingContext(ctx, "authorization"), s.isBearer) ||
		slices.ContainsFunc(metadata.ValueFromIncomingContext(ctx, "x-sluice-token"), s.isToken)
}

// healthService needs no token, as Kubernetes' probes can send none.
type healthService struct {
	health.UnimplementedHealthServer
	server *Server
}

// healthNames are the whole server, what envoyproxy/ratelimit calls itself, and the service's own name.
var healthNames = []string{"", "ratelimit", rls.RateLimitService_ServiceDesc.ServiceName}

func (h healthService) statusOf(service string) health.HealthCheckResponse_ServingStatus {
	switch {
	case !slices.Contains(healthNames, service):
		return health.HealthCheckResponse_SERVICE_UNKNOWN
	case h.server.live.Load() == nil, h.server.retired.Load():
		return health.HealthCheckResponse_NOT_SERVING
	}
	return health.HealthCheckResponse_SERVING
}

func (h healthService) Check(_ context.Context, req *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	state := h.statusOf(req.GetService())
	if state == health.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, status.Error(codes.NotFound, "unknown service")
	}
	return &health.HealthCheckResponse{Status: state}, nil
}

// Watch ends when the server stops, which would otherwise wait for it.
func (h healthService) Watch(req *health.HealthCheckRequest, to health.Health_WatchServer) error {
	told := health.HealthCheckResponse_UNKNOWN
	for {
		if state := h.statusOf(req.GetService()); state != told {
			told = state
			if err := to.Send(&health.HealthCheckResponse{Status: state}); err != nil {
				return err
			}
		}
		select {
		case <-time.After(watchEvery):
		case <-to.Context().Done():
			return to.Context().Err()
		case <-h.server.stopping:
			return to.Send(&health.HealthCheckResponse{Status: health.HealthCheckResponse_NOT_SERVING})
		}
	}
}
