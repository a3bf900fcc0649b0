package engine

import "testing"

func BenchmarkHeaders(b *testing.B) {
	r := newRig(b, "limits: [{name: per-user, resource: job, threshold: 1000000}]")
	c, _ := r.begin(job)
	discard := func(string, string) {}
	b.Run("X-RateLimit alone, by the verdict", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			c.verdict.Headers(discard)
		}
	})
	b.Run("with RateLimit, by the call", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			c.Headers(discard)
		}
	})
}
