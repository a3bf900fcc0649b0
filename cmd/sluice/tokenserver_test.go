package main

import (
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

func TestATokenServerExpectsTheTimeoutThatItsClientsHave(t *testing.T) {
	const console = "--console=http://127.0.0.1:7070"
	for _, c := range []struct {
		args []string
		want time.Duration
	}{
		{nil, 20 * time.Millisecond},
		{[]string{console}, 100 * time.Millisecond},
		{[]string{console, "--client-timeout=20ms"}, 20 * time.Millisecond},
	} {
		var command tokenServerCommand
		if _, err := kong.Must(&command).Parse(c.args); err != nil {
			t.Fatal(err)
		}
		if got := command.clientTimeout(); got != c.want {
			t.Errorf("%v: got %v, want %v", c.args, got, c.want)
		}
	}
}
