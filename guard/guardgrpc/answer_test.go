package guardgrpc_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

func TestACodeCountsAsItsStatus(t *testing.T) {
	const limit = `limits: [{name: misses, desc: d, resource: ".*/Check", regex: true, threshold: 1, window: 1h, countWhen: {status: [404]}}]`
	for side, files := range map[string][2]string{"server": {limit, "{}"}, "client": {"{}", limit}} {
		client, _ := connect(t, files[0], files[1])
		for i, step := range []struct {
			service string
			code    codes.Code
		}{{"", codes.OK}, {"", codes.OK}, {"absent", codes.NotFound}, {"", codes.ResourceExhausted}} {
			_, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: step.service})
			if status.Code(err) != step.code {
				t.Errorf("in the %s, call %d: %v, want %v", side, i, err, step.code)
			}
		}
	}
}
