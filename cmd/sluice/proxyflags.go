package main

import (
	"fmt"
	"os"
	"time"

	"github.com/sluice-gateway/sluice/internal/agent/gateway"
	"github.com/sluice-gateway/sluice/internal/request"
)

// ProxyFlags say how a gateway or a decide treats connections. The zero value gives the defaults.
type ProxyFlags struct {
	TrustedProxies []string      `placeholder:"CIDRS" help:"Addresses or CIDRs whose X-Forwarded-* headers are believed. For decide, loopback by default."`
	TLSCert        string        `placeholder:"FILE" help:"Serve HTTPS with this PEM certificate, read again when it changes."`
	TLSKey         string        `placeholder:"FILE" help:"The certificate's PEM key."`
	MaxConnections uint32        `placeholder:"N" help:"Most client connections; more get 503. Default: half the limit on open files, less 256."`
	ClientTimeout  time.Duration `placeholder:"30s" help:"Time for a request's header to arrive, or a stalled client to go on."`
	IdleTimeout    time.Duration `placeholder:"2m" help:"Time a client's connection stays open between requests."`
	DrainTimeout   time.Duration `placeholder:"25s" help:"Time requests get to finish once the port has closed."`
	AccessLog      string        `placeholder:"FILE" help:"Append a line of JSON for each request; - is standard output."`
}

// options returns the flags as gateway options, and what to call when the gateway has stopped.
func (f *ProxyFlags) options() (gateway.Options, func(), error) {
	opts := gateway.Options{
		CertFile: f.TLSCert, KeyFile: f.TLSKey, MaxConnections: int(f.MaxConnections),
		ClientTimeout: f.ClientTimeout, IdleTimeout: f.IdleTimeout, DrainTimeout: f.DrainTimeout,
	}
	if min(f.ClientTimeout, f.IdleTimeout, f.DrainTimeout) < 0 {
		return opts, nil, fmt.Errorf("a timeout cannot be negative, as %s is", min(f.ClientTimeout, f.IdleTimeout, f.DrainTimeout))
	}
	var err error
	if opts.TrustedProxies, err = request.ParseProxies(f.TrustedProxies); err != nil {
		return opts, nil, fmt.Errorf("--trusted-proxies: %w", err)
	}
	switch f.AccessLog {
	case "":
	case "-":
		opts.AccessLog = os.Stdout
	default:
		file, err := os.OpenFile(f.AccessLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return opts, nil, fmt.Errorf("--access-log: %w", err)
		}
		opts.AccessLog = file
		return opts, func() { _ = file.Close() }, nil // each write's error has been logged
	}
	return opts, func() {}, nil
}
