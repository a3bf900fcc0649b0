package guardgrpc_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice-gateway/sluice/internal/token/tokentest"
)

func TestAServerVerifiesTheTokenInMetadata(t *testing.T) {
	key := tokentest.NewKey("a")
	client, _ := connect(t, `
settings: {jwt: {jwks: "`+tokentest.NewIssuer(t, key).URL+`"}}
access: [{name: signed-in, desc: d, resource: "*", key: [jwt:sub], allow: ["*"]}]
limits: [{name: per-user, desc: d, resource: "*", key: [jwt:sub], threshold: 1, window: 1h}]`, "{}")
	ann := tokentest.Claims{"sub": "ann"}
	for i, step := range []struct {
		key  tokentest.Key
		code codes.Code
	}{{tokentest.NewKey("a"), codes.Unauthenticated}, {key, codes.OK}, {key, codes.ResourceExhausted}} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+step.key.Sign(ann))
		if _, err := client.Check(ctx, &healthpb.HealthCheckRequest{}); status.Code(err) != step.code {
			t.Errorf("step %d: %v, want %v", i, err, step.code)
		}
	}
}
