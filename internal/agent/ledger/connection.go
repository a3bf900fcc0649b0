package ledger

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/pemfile"
)

var urlOptions = []string{
	"addr", "ca", "cert", "client_name", "db", "dial_timeout", "key", "master_set", "protocol", "sentinel_password", "sentinel_username",
}

// parseURL never repeats the URL in an error, as it may hold a password.
func parseURL(rawURL string) (options rueidis.ClientOption, err error) {
	if rawURL = strings.TrimSpace(rawURL); !strings.Contains(rawURL, "://") {
		rawURL = "redis://" + rawURL
	}
	u, err := url.Parse(rawURL)
	if err != nil || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return options, errors.New("not a URL such as redis://user:password@host:6379/0; percent-encode any / ? # or % in the password")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(query)), func(name string) bool { return !slices.Contains(urlOptions, name) }) {
		return options, fmt.Errorf("the URL has an option that is not one of: %s", strings.Join(urlOptions, ", "))
	}
	if strings.Contains(u.Host, ",") {
		return options, errors.New("name further servers as ?addr=host:port&addr=host:port")
	}
	if options, err = rueidis.ParseURL(rawURL); err != nil {
		return options, err
	}
	if err := addCertificates(options.TLSConfig, query); err != nil {
		return options, err
	}
	options.Sentinel.Username, options.Sentinel.Password = query.Get("sentinel_username"), query.Get("sentinel_password")
	options.Sentinel.TLSConfig = options.TLSConfig
	// A lease is not safe to ask for twice, and a late one is of no use.
	options.DisableRetry, options.DisableCache, options.AlwaysPipelining = true, true, true
	options.PipelineMultiplex = -1 // one connection, so that calls for different keys share writes
	options.ConnWriteTimeout = 2 * time.Second
	options.ReadBufferEachConn, options.WriteBufferEachConn = 64<<10, 64<<10
	options.ClusterOption.ShardsRefreshInterval = 2 * time.Second
	if options.Dialer.Timeout == 0 {
		options.Dialer.Timeout = 2 * time.Second
	}
	options.Sentinel.Dialer = options.Dialer
	return options, nil
}

func addCertificates(config *tls.Config, query url.Values) error {
	if config == nil {
		if query.Has("ca") || query.Has("cert") || query.Has("key") {
			return errors.New("ca, cert and key need a URL that starts with rediss://")
		}
		return nil
	}
	if query.Has("ca") {
		config.RootCAs = x509.NewCertPool()
		if err := pemfile.Trust(config.RootCAs, query.Get("ca")); err != nil {
			return err
		}
	}
	if query.Has("cert") || query.Has("key") {
		pair, err := pemfile.Pair(query.Get("cert"), query.Get("key"))
		if err != nil {
			return err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// redialAfter is the pause before another attempt to connect.
const redialAfter = 200 * time.Millisecond

// connection makes a client in the background, because rueidis makes none while Redis is away.
// A client reconnects by itself, but would stay with a primary that has become a replica.
type connection struct {
	tried   chan struct{} // closes after the first attempt
	attempt atomic.Pointer[attempt]
	stop    context.CancelFunc
}

type attempt struct {
	client  rueidis.Client
	err     error
	nodes   *nodes // nil unless it is a Redis Cluster
	abandon context.CancelFunc
	// isSharded says that a script call can have only one count's key.
	isSharded atomic.Bool
}

func connect(options rueidis.ClientOption) *connection {
	ctx, stop := context.WithCancel(context.Background())
	c := &connection{tried: make(chan struct{}), stop: stop}
	go func() {
		for ctx.Err() == nil {
			c.keep(ctx, options)
			time.Sleep(redialAfter)
		}
	}()
	return c
}

// keep makes one client, and returns when that is of no more use.
func (c *connection) keep(ctx context.Context, options rueidis.ClientOption) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	client, err := rueidis.NewClient(options)
	if client != nil {
		defer client.Close()
	}
	a := &attempt{client: client, err: err, abandon: abandon}
	if err == nil && client.Mode() == rueidis.ClientModeCluster {
		a.nodes = new(nodes)
		a.isSharded.Store(true)
		go a.nodes.watch(ctx, client)
	}
	if c.attempt.Swap(a) == nil {
		close(c.tried)
	}
	if err == nil {
		<-ctx.Done()
	}
}

func (c *connection) run(ctx context.Context, script *rueidis.Lua, keys, args []string) ([]int64, error) {
	reply, err := c.exec(ctx, script, keys, args)
	if err != nil {
		return nil, err
	}
	return reply.AsIntSlice()
}

func (c *connection) exec(ctx context.Context, script *rueidis.Lua, keys, args []string) (*rueidis.RedisMessage, error) {
	a, err := c.await(ctx)
	if err != nil {
		return nil, err
	}
	return a.exec(ctx, script, keys, args)
}

// await returns the latest attempt, if that has a client.
func (c *connection) await(ctx context.Context) (*attempt, error) {
	select {
	case <-c.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	a := c.attempt.Load()
	return a, a.err
}

func (a *attempt) exec(ctx context.Context, script *rueidis.Lua, keys, args []string) (*rueidis.RedisMessage, error) {
	if a.nodes != nil {
		if err := a.nodes.check(a.client, keys[0]); err != nil {
			return nil, err
		}
	}
	reply, err := script.Exec(ctx, a.client, keys, args).ToMessage()
	if err != nil {
		return nil, a.failure(err)
	}
	return &reply, nil
}

// failure says how far an error reaches, and gives up a client that it shows to be of no more use.
func (a *attempt) failure(err error) error {
	switch {
	case hasCode(err, "OOM"):
		return fmt.Errorf("%w: %w", engine.ErrFull, err)
	case a.nodes != nil:
		return fmt.Errorf("%w: %w", engine.ErrPartlyAway, err)
	case hasCode(err, "READONLY") || hasCode(err, "MASTERDOWN"):
		a.abandon() // by now the address may lead to the new primary
	}
	return err
}

// spansSlots reports whether a call was turned away for having keys on several shards. Proxies word that in their own ways.
func spansSlots(err error) bool {
	answer, ok := rueidis.IsRedisErr(err)
	return ok && strings.Contains(strings.ToLower(answer.Error()), "slot")
}

// hasCode looks anywhere in Redis's answer, as before version 7 a script's error only quotes the command's.
func hasCode(err error, code string) bool {
	answer, ok := rueidis.IsRedisErr(err)
	return ok && strings.Contains(answer.Error(), code+" ")
}

func (c *connection) close() { c.stop() }
