package engine

import "github.com/sluice-gateway/sluice/internal/request"

// These have moved to package request.
type (
	Proxies    = request.Proxies
	StdRequest = request.Std
)

// ParseProxies has moved to package request.
func ParseProxies(entries []string) (Proxies, error) { return request.ParseProxies(entries) }
