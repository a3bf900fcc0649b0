package guardgrpc_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func TestAServerJudgesEachValueOfRepeatedMetadata(t *testing.T) {
	client, _ := connect(t, `
limits: [{name: per-user, desc: d, resource: "*", key: [header:X-User-Id], threshold: 1, window: 1h}]
access: [{name: banned, desc: d, resource: "*", key: [header:X-User-Id], deny: [eve]}]`, "{}")
	for _, step := range []struct {
		first, second string
		code          codes.Code
	}{{"r1", "ann", codes.OK}, {"r2", "ann", codes.ResourceExhausted}, {"r3", "eve", codes.PermissionDenied}} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-user-id", step.first, "x-user-id", step.second)
		if _, err := client.Check(ctx, &healthpb.HealthCheckRequest{}); status.Code(err) != step.code {
			t.Errorf("%s and %s: %v, want %v", step.first, step.second, err, step.code)
		}
	}
}
