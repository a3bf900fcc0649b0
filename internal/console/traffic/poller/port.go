package poller

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

const maxReply = 32 << 20

var (
	errUnknownCommand = errors.New("its Sentinel lacks the library for this")
	errUnreachable    = errors.New("the console cannot reach its command port")
)

// coreCommands are those of ours that every Sentinel has.
var coreCommands = []string{"api", "getRules", "metric", "clusterNode", "getClusterMode", "setClusterMode"}

// client goes to the very address that it is given: through no proxy, and after no redirect.
var client = &http.Client{
	Timeout:       10 * time.Second, // setClusterMode may sleep for 5
	Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: (&net.Dialer{Timeout: 2 * time.Second}).DialContext},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// A port is the address of a Sentinel client's command port. No error quotes
// its replies: a heartbeat can name the port of some other server.
type port string

func (p port) call(ctx context.Context, command string, query url.Values) ([]byte, error) {
	target := url.URL{Scheme: "http", Host: string(p), Path: "/" + command, RawQuery: query.Encode()}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("%w: %w", errUnreachable, cause)
	} else if err != nil {
		return nil, fmt.Errorf("%w: no HTTP answer in time", errUnreachable)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(charged(ctx, io.LimitReader(resp.Body, maxReply+1)))
	switch {
	case err != nil || len(reply) > maxReply:
		return nil, fmt.Errorf("the reply to %s broke off, or is over %d bytes", command, maxReply)
	case resp.StatusCode == http.StatusBadRequest && bytes.HasPrefix(reply, []byte("Unknown command")):
		return nil, fmt.Errorf("%s: %w", command, errUnknownCommand)
	case resp.StatusCode == http.StatusNotFound && slices.Contains(coreCommands, command):
		return nil, fmt.Errorf("%s failed with HTTP 404: this is no command port, or the app serves it below a context path", command)
	case resp.StatusCode == http.StatusNotFound: // the spring-mvc transport leaves an unknown command to the app
		return nil, fmt.Errorf("%s: %w", command, errUnknownCommand)
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s failed with HTTP %d", command, resp.StatusCode)
	}
	return reply, nil
}

func notSentinel(command string) error {
	return fmt.Errorf("the reply to %s is not Sentinel's", command)
}

func fetch[T any](ctx context.Context, p port, command string) (answer T, err error) {
	reply, err := p.call(ctx, command, nil)
	if err == nil && (!wire.WithinMaxValues(reply) || json.Unmarshal(reply, &answer) != nil) {
		err = notSentinel(command)
	}
	return answer, err
}

// list returns the rules that a command gives, or nil if the client lacks that command.
func (p port) list(ctx context.Context, command string, query url.Values) ([]byte, error) {
	reply, err := p.call(ctx, command, query)
	switch {
	case errors.Is(err, errUnknownCommand):
		return nil, nil
	case errors.Is(err, errUnreachable), bytes.HasPrefix(reply, []byte("[")):
		return reply, err
	case p.lacks(ctx, command): // under spring-mvc, the app's own error handler has answered
		return nil, nil
	}
	return reply, err
}

// lacks reports whether the client lists its commands, and that one is not among them.
func (p port) lacks(ctx context.Context, command string) bool {
	type listed struct{ URL string }
	all, err := fetch[[]listed](ctx, p, "api")
	return err == nil && len(all) > 0 && !slices.Contains(all, listed{"/" + command})
}

// resources lists all that has been entered since the process started.
func (p port) resources(ctx context.Context) ([]string, error) {
	nodes, err := fetch[[]struct{ Resource string }](ctx, p, "clusterNode")
	var names []string
	for _, node := range nodes {
		if name := node.Resource; name != "" && len(name) <= maxResourceName && !bytes.ContainsRune([]byte(name), 0) {
			names = append(names, name)
		}
	}
	return names, err
}

// pointAt makes the client ask server for cluster tokens, which it forgets when it restarts.
func (p port) pointAt(ctx context.Context, server string) (connected bool, err error) {
	const clientMode, stateConnected = 0, 2
	type address struct {
		Host string      `json:"serverHost"`
		Port json.Number `json:"serverPort"`
	}
	type config struct {
		address
		Timeout int `json:"requestTimeout"`
		State   int `json:"clientState,omitempty"`
	}
	host, number, _ := net.SplitHostPort(server)
	want := address{host, json.Number(number)}
	has, err := fetch[config](ctx, p, "cluster/client/fetchConfig")
	timeout := max(has.Timeout, int(wire.JavaTimeout.Milliseconds()))
	if err == nil && (has.address != want || has.Timeout != timeout) {
		data, _ := json.Marshal(config{address: want, Timeout: timeout})
		_, err = p.call(ctx, "cluster/client/modifyConfig", url.Values{"data": {string(data)}})
	}
	if err != nil {
		return false, err
	}
	mode, err := fetch[struct{ Mode int }](ctx, p, "getClusterMode")
	if err == nil && mode.Mode != clientMode {
		_, err = p.call(ctx, "setClusterMode", url.Values{"mode": {"0"}})
	}
	return has.address == want && mode.Mode == clientMode && has.State == stateConnected, err
}
