package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/sluice-gateway/sluice/internal/pemfile"
)

// resumableSessions is how many upstream servers can be dialled again without a full handshake.
const resumableSessions = 256

// upstreamTLS trusts the system's authorities, and those in caFile if there is one.
func upstreamTLS(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(resumableSessions)}
	if caFile == "" {
		return config, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's authorities: %w", err)
	}
	if err := pemfile.Trust(roots, caFile); err != nil {
		return nil, fmt.Errorf("read the upstreams' authority: %w", err)
	}
	config.RootCAs = roots
	return config, nil
}
