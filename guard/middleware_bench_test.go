package guard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

func BenchmarkMiddleware(b *testing.B) {
	const bucket = "desc: d, resource: api, algorithm: token-bucket, threshold: 1000000000"
	const buckets = "limits:\n- {name: a, key: [ip], " + bucket + "}\n- {name: b, key: [header:X-User], " + bucket + "}\n- {name: c, " + bucket + "}"
	for name, file := range map[string]string{
		"buckets":  buckets,
		"adaptive": buckets + "\n- {name: d, desc: d, resource: api, algorithm: adaptive}",
	} {
		b.Run(name, func(b *testing.B) {
			passed := 0
			handler := guardtest.New(b, file).Handler("api", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { passed++ }))
			requests, answer := make([]*http.Request, 100), httptest.NewRecorder()
			for i := range requests {
				requests[i] = httptest.NewRequest(http.MethodGet, "/", nil)
				requests[i].Header.Set("X-User", fmt.Sprint(i))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				clear(answer.Header())
				handler.ServeHTTP(answer, requests[i%len(requests)])
			}
			if passed != b.N {
				b.Fatalf("%d of %d calls passed", passed, b.N)
			}
		})
	}
}
