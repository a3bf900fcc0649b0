package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

// nameServer gives every name the addresses last set, and fails if there are none.
type nameServer struct {
	addresses atomic.Pointer[[]netip.Addr]
	asked     atomic.Int32
}

func (n *nameServer) set(addresses ...string) {
	var parsed []netip.Addr
	for _, address := range addresses {
		parsed = append(parsed, netip.MustParseAddr(address))
	}
	n.addresses.Store(&parsed)
}

func (n *nameServer) options(every time.Duration) Options {
	return Options{lookUpEvery: every, lookUpHost: func(context.Context, string) ([]netip.Addr, error) {
		n.asked.Add(1)
		return *n.addresses.Load(), nil
	}}
}

// awaitAddresses waits for the first look-up of a name that has more than one.
func (g *testGateway) awaitAddresses(upstream string) {
	g.t.Helper()
	eventually(g.t, "the name is looked up", func() bool { return len(g.upstreams[upstream].(*pool).members.Load().shares) > 1 })
}

// serversAt starts a server at each loopback address, which says its last digit. It returns the port that they share.
func serversAt(t *testing.T, addresses ...string) (port string, servers []*httptest.Server) {
	t.Helper()
	port = "0"
	for _, address := range addresses {
		server := &httptest.Server{
			Listener: must(Listen(net.JoinHostPort(address, port))),
			Config:   &http.Server{Handler: says(address[len(address)-1:]), Protocols: protocols(true, true), ReadHeaderTimeout: patience},
		}
		server.Start()
		t.Cleanup(server.Close)
		_, port, _ = net.SplitHostPort(server.Listener.Addr().String())
		servers = append(servers, server)
	}
	return port, servers
}

func TestANameIsFollowedAndSpreadOverItsAddresses(t *testing.T) {
	t.Parallel()
	port, _ := serversAt(t, "127.0.0.2", "127.0.0.3", "127.0.0.4")
	for _, scheme := range []string{"http", "h2c"} {
		names, upstream := new(nameServer), scheme+"://localhost:"+port
		names.set("127.0.0.2", "127.0.0.3")
		g := start(t, names.options(10*time.Millisecond), routeTo(upstream))
		g.awaitAddresses(upstream)
		eventually(t, "both addresses have their share", func() bool { return strings.Count(g.answers(4), "3") == 2 })
		names.set("127.0.0.4")
		eventually(t, "all traffic has moved", func() bool { return g.answers(4) == "4444" })
		names.set()
		asked := names.asked.Load()
		eventually(t, "a look-up has failed", func() bool { return names.asked.Load() > asked+1 })
		equal(t, "answers", g.answers(2), "44")
	}
}

func TestAddressesThatRefuseCostNoRequest(t *testing.T) {
	t.Parallel()
	port, servers := serversAt(t, "127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5")
	servers[0].Close()
	servers[1].Close()
	names, upstream := new(nameServer), "http://localhost:"+port
	names.set("127.0.0.2", "127.0.0.3", "127.0.0.4")
	g := start(t, names.options(time.Hour), routeTo(upstream))
	g.awaitAddresses(upstream)
	equal(t, "answers", g.answers(4), "4444")

	names.set("127.0.0.5")
	servers[2].Close()
	eventually(t, "a refusal brings the look-up forward", func() bool { return g.answers(1) == "5" })
}

func TestTheAddressesOfANameAreVerifiedByThatName(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		says(r.TLS.ServerName+" "+r.Host)(w, r)
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	defer server.Close()
	names := new(nameServer)
	names.set("127.0.0.1")
	opts := names.options(10 * time.Millisecond)
	opts.UpstreamCAFile = filepath.Join(t.TempDir(), "ca.pem")
	harness.WritePEM(t, opts.UpstreamCAFile, "CERTIFICATE", server.Certificate().Raw)
	host := strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "example.com", 1) // the name in httptest's certificate
	g := start(t, opts, routeTo("https://"+host))
	eventually(t, "the name is looked up", func() bool { return names.asked.Load() > 1 })
	for _, contentType := range []string{"text/plain", "application/grpc"} {
		do(newClient(t, new(http.Transport)), g.request("POST", "/", nil, "Content-Type", contentType)).expect(t, 200, "example.com "+host)
	}
}
