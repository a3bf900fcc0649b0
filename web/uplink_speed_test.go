package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// busySecond is an instance's report on 50 resources, ten of which have a limit.
func busySecond() wire.Report {
	r := wire.Report{Resources: wire.CountsByName{}, Rules: wire.CountsByName{}, Keys: map[string]wire.RuleKeys{}}
	for i := range 50 {
		c := wire.Counts{Pass: 160, Errors: int64(i % 2), LatencyMicros: 900_000, Latency: []int64{6: 20, 20, 20, 20, 20, 20, 20, 20}}
		rule := fmt.Sprint("limit-", i)
		if i%5 == 0 {
			c.Block, c.BlockedBy = 10, map[string]int64{rule: 10}
			r.Rules[rule] = wire.Counts{Pass: c.Pass, Block: c.Block}
		}
		if i%20 == 0 {
			keys := wire.RuleKeys{Others: c.Pass}
			for user := range 6 {
				keys.Top = append(keys.Top, wire.KeyCount{KeyID: wire.KeyID{Key: fmt.Sprint("user-", user)}, Pass: 5, Block: 1})
			}
			r.Keys[rule] = keys
		}
		r.Resources[fmt.Sprint("route-", i)] = c
		r.Total.Add(c)
	}
	r.Refusals = []wire.Refusal{{Rule: "limit-0", Status: http.StatusTooManyRequests, Method: "GET", Host: "shop.test", Path: "/item"}}
	return r
}

// BenchmarkFleetReports has every instance report once in each round. It is for profiles: the instances' ends are in it too.
func BenchmarkFleetReports(b *testing.B) {
	const instances, perApp = 500, 5
	server := httptest.NewServer(startBenchConsole(b).routes)
	b.Cleanup(server.Close)
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	fleet := make([]*websocket.Conn, instances)
	round := func(message func(instance int) []byte) {
		for i, conn := range fleet {
			check(conn.Write(b.Context(), websocket.MessageText, message(i)))
		}
		for _, conn := range fleet {
			_, _, err := conn.Read(b.Context())
			check(err)
		}
	}
	encode := func(up wire.Up) []byte {
		message, err := json.Marshal(up)
		check(err)
		return message
	}
	for i := range fleet {
		options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + benchSecret}}}
		conn, _, err := websocket.Dial(b.Context(), server.URL+wire.UplinkPath(fmt.Sprint("app-", i/perApp)), options)
		check(err)
		b.Cleanup(func() { _ = conn.CloseNow() })
		fleet[i] = conn
	}
	round(func(i int) []byte {
		id := fmt.Sprint("instance-", i)
		return encode(wire.Up{Hello: &wire.Hello{ID: id, Boot: id, Kind: wire.GatewayKind}, Status: &wire.Status{}})
	})
	report := busySecond()
	for b.Loop() {
		report.N++
		report.Second = time.Now().Unix()
		message := encode(wire.Up{Clock: time.Now().UnixMilli(), Reports: []wire.Report{report}})
		round(func(int) []byte { return message })
	}
}
