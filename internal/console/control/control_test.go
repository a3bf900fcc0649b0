package control_test

import (
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/rules"
)

var (
	lin = consoletest.Admin
	wei = record.Actor{Name: "wei", UserID: 2, Rights: record.Rights{Role: record.Editor}}
)

var limit, only = consoletest.Limit, consoletest.Only

// A console is a Service, with helpers that work on the app "shop".
type console struct {
	*control.Service
	consoletest.Console
	t *testing.T
}

func startConsole(t *testing.T, database string, n *nacos.Client) console {
	t.Helper()
	c := consoletest.Start(t, database, n)
	return console{c.Control, c, t}
}

func route(name string) *rules.Route {
	return &rules.Route{Meta: rules.Meta{Name: name, Desc: "a test"}, Match: rules.Match{Paths: []string{"/" + name}}, Upstreams: []string{"http://127.0.0.1:9"}}
}
