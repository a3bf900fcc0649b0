// Soak keeps Sluice busy with everything that comes and goes: releases, keys,
// instances, browsers and connections. It fails if the memory, goroutines or
// open files of the processes that stay up have grown, or if a quota, a tier,
// a ban or a canary has not held meanwhile.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

func main() {
	length := flag.Duration("for", 20*time.Minute, "how long to run; below 10m, warming up can look like growth")
	flag.Parse()
	if *length < time.Minute || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "usage: soak [-for DURATION], of at least 1m")
		os.Exit(2)
	}
	if !harness.Script(func(t harness.T) { soak(t, *length) }) {
		os.Exit(1)
	}
}

func soak(t harness.T, length time.Duration) {
	s := startSite(t, length)
	subjects := []*subject{
		{name: "console", url: s.console.URL},
		{name: "gateway, link cut", url: s.relinked.AdminURL},
		{name: "gateway, console restarted", url: s.orphaned.AdminURL},
		{name: "decider", url: s.decider.AdminURL},
	}
	chores := []*chore{
		{name: "releases", every: 2 * time.Second, do: s.release},
		{name: "rounds of browsers", every: 4 * time.Second, do: s.replaceBrowsers},
		{name: "changes of tier", every: 3 * time.Second, do: s.changeTier},
		{name: "bans", every: banEvery, do: s.banName},
		{name: "starts and ends of canaries", every: 13 * time.Second, do: s.turnCanary},
		{name: "cut links", every: 7 * time.Second, do: s.link.Cut},
		{name: "passing gateways", every: 11 * time.Second, do: s.replaceGateway},
		{name: "restarts of the other console", every: 23 * time.Second, do: s.restartConsole},
		{name: "restarts of Redis", every: 47 * time.Second, do: s.redis.Restart},
		{name: "restarts of Nacos", every: 59 * time.Second, do: func() { s.nacos.Kill(); s.nacos.Restart() }},
	}
	stopBuying := s.startBuyers()
	for began := time.Now(); time.Since(began) < length && !t.Failed(); time.Sleep(time.Second) {
		for _, c := range chores {
			c.doIfDue(time.Since(began))
		}
		for _, subject := range subjects {
			subject.sample(t, min(int(quarters*time.Since(began)/length), quarters-1))
		}
	}
	requests := stopBuying()
	if t.Failed() {
		return
	}
	s.release()
	s.console.WaitApplied(app, s.version, len(s.staying())+1)
	s.checkUsage()

	fmt.Printf("In %v: %d requests, each with a new key", length, requests)
	for _, c := range chores {
		fmt.Printf(", %d %s", c.done, c.name)
	}
	fmt.Print(".\n\n")
	if grown := report(os.Stdout, subjects); len(grown) > 0 {
		t.Fatalf("these have grown: %q", grown)
	}
}

type chore struct {
	name  string
	every time.Duration
	do    func()
	done  int
}

func (c *chore) doIfDue(elapsed time.Duration) {
	if int(elapsed/c.every) > c.done {
		c.do()
		c.done++
	}
}
