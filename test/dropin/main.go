// Command dropin replays configurations of envoyproxy/ratelimit against that service and against
// sluice decide, and prints where their answers differ. It needs redis-server and the peer's binary.
//
//	go run ./test/dropin -peer BINARY FOLDER...
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice-gateway/sluice/test/harness"
)

var peer = flag.String("peer", "", "the binary of envoyproxy/ratelimit")

func main() {
	flag.Parse()
	var files []string
	for _, folder := range flag.Args() {
		found, _ := filepath.Glob(filepath.Join(folder, "*.yaml")) // a folder that is no pattern has none
		files = append(files, found...)
	}
	if *peer == "" || len(files) == 0 {
		fmt.Fprintln(os.Stderr, "Usage: dropin -peer BINARY FOLDER...\nThe folders hold the service's .yaml files.")
		os.Exit(2)
	}
	status := 0
	for _, file := range files {
		if !harness.Script(func(t harness.T) { compare(t, file) }) {
			status = 1
		}
	}
	os.Exit(status)
}

func compare(t harness.T, file string) {
	config, err := os.ReadFile(file)
	check(t, err)
	redis := harness.StartRedis(t)
	_, theirAddr := harness.StartRatelimit(t, redis, string(config), "env", "LIMIT_RESPONSE_HEADERS_ENABLED=true", *peer)
	r := replay{t: t, theirs: connect(t, theirAddr)}
	_, err = r.theirs.ShouldRateLimit(context.Background(), ask("probe", 0, path{{"a", "b"}}))
	loaded := err == nil

	imported := harness.Run(t, "import", "--type", "envoy", "--desc", "Compared", file)
	switch {
	case !loaded && imported.Code == 0:
		fmt.Printf("%s: only the peer refuses it\n", file)
		return
	case !loaded:
		fmt.Printf("%s: both refuse it\n", file)
		return
	case !strings.Contains(string(config), "key:"):
		fmt.Printf("%s: has no descriptors\n", file)
		return
	case imported.Code != 0:
		t.Fatalf("only the import refuses it: %s", imported.Stderr)
	}
	ours := harness.StartDecide(t, "--rules", harness.WriteFile(t, "rules.yaml", imported.Stdout), "--redis", redis.URL, "--envoy-headers")
	r.ours = connect(t, ours.Addr)
	r.run(config)
	if len(r.differences) > 0 {
		t.Fatalf("%s: of %d answers, these differ:\n%s", file, r.calls, strings.Join(r.differences, "\n"))
	}
	fmt.Printf("%s: %d answers are the same, %d of them refusals\n", file, r.calls, r.refusals)
}

func connect(t harness.T, addr string) rls.RateLimitServiceClient {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return rls.NewRateLimitServiceClient(conn)
}

// awaitMidSecond keeps the two calls of a pair in one window.
func awaitMidSecond() {
	const margin = 50 * time.Millisecond
	into := time.Duration(time.Now().Nanosecond())
	if into > time.Second-4*margin {
		time.Sleep(time.Second - into + margin)
	}
}

func check(t harness.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
