// Package nacos reads, publishes and watches configuration in Nacos, and follows,
// registers and counts service instances. Every answer comes from the server: nothing
// is cached on disk, so while Nacos is away calls fail and watches fall silent.
//
// It is built on the SDK's gRPC services and messages, not on its ready-made
// clients, which answer from stale files, miss updates, stay locked out after a
// 403 and take instance lists from an open UDP port.
package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
)

// DefaultGroup is where Sentinel's users keep their rules.
const DefaultGroup = "SENTINEL_GROUP"

// Config says where Nacos is and how to sign in.
type Config struct {
	// Addr lists the servers of one cluster, with commas between them, each as
	// host[:port] or http(s)://host[:port][/context-path]. The port is the HTTP one.
	Addr      string
	Namespace string // an ID; "" and "public" both mean the default namespace
	Group     string // of configuration; DefaultGroup if empty
	Username  string
	Password  string
	// GRPCTLS is "on" or "off". Otherwise, as "auto" or "", the gRPC port has TLS if the address begins with https://.
	GRPCTLS string
}

// Client talks to one namespace. It is safe for concurrent use.
type Client struct {
	namespace, group string
	config, naming   *sessionKeeper
}

// Dial checks cfg and returns at once. The client connects when first used, and again whenever it must.
func Dial(cfg Config) (*Client, error) {
	var servers []server
	for addr := range strings.SplitSeq(cfg.Addr, ",") {
		s, err := parseServer(strings.TrimSpace(addr))
		if err != nil {
			return nil, err
		}
		switch cfg.GRPCTLS {
		case "", "auto":
		case "on", "off":
			s.grpcTLS = cfg.GRPCTLS == "on"
		default:
			return nil, fmt.Errorf("TLS for Nacos's gRPC port is auto, on or off, not %q", cfg.GRPCTLS)
		}
		servers = append(servers, s)
	}
	c := &Client{namespace: cfg.Namespace}
	if c.namespace == constant.DEFAULT_NAMESPACE_ID {
		c.namespace = "" // Nacos 2 pushes nothing to a listener on "public"
	}
	if c.namespace != "" {
		if err := namespaceRule.check(c.namespace); err != nil {
			return nil, err
		}
	}
	if (cfg.Username == "") != (cfg.Password == "") {
		return nil, errors.New("give Nacos both a user name and a password, or neither")
	}
	account := &account{username: cfg.Username, password: cfg.Password}
	c.config = newSessionKeeper(constant.LABEL_MODULE_CONFIG, c.namespace, servers, account)
	c.naming = newSessionKeeper(constant.LABEL_MODULE_NAMING, c.namespace, servers, account)
	return c.InGroup(cmp.Or(cfg.Group, DefaultGroup))
}

// InGroup returns a client for another configuration group. The two share their connections, and close together.
func (c *Client) InGroup(group string) (*Client, error) {
	if err := groupRule.check(group); err != nil {
		return nil, err
	}
	other := *c
	other.group = group
	return &other, nil
}

// Group is the configuration group that the client reads and writes.
func (c *Client) Group() string { return c.group }

// Err says why the latest call about configuration failed, a watch's included. It is nil if that call worked.
func (c *Client) Err() error {
	c.config.mu.Lock()
	defer c.config.mu.Unlock()
	return c.config.lastErr
}

// Close ends all watches and registrations, and waits for callbacks to return.
func (c *Client) Close() {
	c.config.close()
	c.naming.close()
}

// server is one node of the cluster.
type server struct {
	name    string // host and HTTP port, as users know it
	httpURL string
	grpc    string
	grpcTLS bool
}

func parseServer(addr string) (server, error) {
	if strings.Contains(addr, "@") {
		return server{}, errors.New("the Nacos address must not hold credentials: use --nacos-username and --nacos-password")
	}
	full := addr
	if !strings.Contains(addr, "://") {
		full = "http://" + addr
	}
	u, err := url.Parse(full)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return server{}, fmt.Errorf("%q is not a Nacos address: write host:8848, or https://host:8848 for TLS", addr)
	}
	port, err := strconv.Atoi(cmp.Or(u.Port(), "8848"))
	if err != nil || port < 1 || port+constant.RpcPortOffset > 65535 {
		return server{}, fmt.Errorf("the port of Nacos address %q must be from 1 to 64535, as gRPC uses that port plus 1000", addr)
	}
	name := net.JoinHostPort(u.Hostname(), strconv.Itoa(port))
	return server{
		name:    name,
		httpURL: u.Scheme + "://" + name + cmp.Or(strings.TrimRight(u.EscapedPath(), "/"), constant.WEB_CONTEXT),
		grpc:    net.JoinHostPort(u.Hostname(), strconv.Itoa(port+constant.RpcPortOffset)),
		grpcTLS: u.Scheme == "https",
	}, nil
}

// until returns a context that also ends with other.
func until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() { stop(); cancel() }
}
