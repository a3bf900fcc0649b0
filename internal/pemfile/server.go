package pemfile

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// RereadAfter is how long a served certificate is used before its files are read again.
const RereadAfter = time.Second

// ServerTLS serves a certificate, and its renewals. With no files it returns nil.
func ServerTLS(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both a certificate and its key")
	}
	c := &certificate{certFile: certFile, keyFile: keyFile, log: log}
	if err := c.read(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, GetCertificate: c.get}, nil
}

// certificate follows a pair of files. While they do not make a pair, as
// halfway through a renewal, the last good one serves.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex // guards the fields below
	current *tls.Certificate
	readAt  time.Time
	failing bool
}

func (c *certificate) read() error {
	c.readAt = time.Now()
	pair, err := Pair(c.certFile, c.keyFile)
	if err != nil {
		return err
	}
	c.current = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) > RereadAfter {
		err := c.read()
		if err != nil && !c.failing {
			c.log.Warn("keeping the last good certificate", "error", err)
		}
		c.failing = err != nil
	}
	return c.current, nil
}
