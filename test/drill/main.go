// Command drill replays the incident that Sluice exists to prevent: a surge to five times
// what an order service can take. It plays the same requests and the same faults against no
// protection, a Redis counter, system protection alone, Sluice's full rules, one adaptive limit
// and, given its path, Envoy. It fails if a run of Sluice misses a goal. docs/internals/drill.md describes the set-up.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

const gateways = 3

// A stage is a part of the incident. The surge lasts through them all.
type stage struct {
	name      string
	length    time.Duration
	database  health
	busyRedis bool
}

// The stages in which honest buyers have a goal.
const surge, databaseSlow = "surge", "database slow"

var stages = []stage{
	{name: surge, length: 8 * time.Second},
	{name: "Redis overwhelmed", length: 8 * time.Second, busyRedis: true},
	{name: databaseSlow, length: 8 * time.Second, database: slow},
	{name: "database hung", length: 3 * time.Second, database: hung},
	{name: "recovery", length: 8 * time.Second},
}

var (
	onlySluice = flag.Bool("sluice", false, "leave out the runs without Sluice")
	only       = flag.String("run", "", "play only the runs with this `word` in their names, such as adaptive")
	envoyPath  = flag.String("envoy", "", "the `path` of Envoy, to play its adaptive concurrency too")
)

func main() {
	flag.Parse()
	if !harness.Script(drill) {
		os.Exit(1)
	}
}

func drill(t harness.T) {
	if _, err := exec.LookPath(*envoyPath); *envoyPath != "" && err != nil {
		t.Fatalf("-envoy: %v", err)
	}
	harness.Binary(t) // so that no build runs beside a measurement
	capacity := map[health]float64{well: measureCapacity(t, well), slow: measureCapacity(t, slow)}
	fmt.Printf("Measured capacity: %.0f orders a second, and %.0f while the database is slow.\n", capacity[well], capacity[slow])
	orders := plan(capacity[well])
	printCrowds(orders)

	var verdicts []string
	missed := false
	runs := slices.DeleteFunc(protections(limitsFor(capacity[well])), isLeftOut)
	if len(runs) == 0 {
		t.Fatalf("no run has %q in its name", *only)
	}
	for _, p := range runs {
		fmt.Printf("\n== %s\n", p.name)
		var r report
		if !harness.Script(func(t harness.T) { r = report{play(t, p, orders), capacity} }) {
			t.Fatalf("cannot play the incident with %s", p.name)
		}
		r.print()
		if p.goal > 0 {
			worst, share := r.worstStage()
			missed = missed || share <= p.goal
			verdicts = append(verdicts, fmt.Sprintf("%s: the lowest goodput is %.1f%% of capacity (%s); the goal is above %.0f%%.",
				p.name, 100*share, worst.name, 100*p.goal))
		}
		for i, s := range stages {
			if goal, has := p.honestGoals[s.name]; has {
				share := r.honestServed(i)
				missed = missed || share < goal
				verdicts = append(verdicts, fmt.Sprintf("%s: %.1f%% of honest buyers are served (%s); the goal is %.0f%%.",
					p.name, 100*share, s.name, 100*goal))
			}
		}
	}
	verdict := "\n" + strings.Join(verdicts, "\n")
	if missed {
		t.Fatalf("%s\nMISSED", verdict)
	}
	if len(verdicts) > 0 {
		fmt.Println(verdict + "\nMet.")
	}
}

func isLeftOut(p protection) bool {
	isNamed := strings.Contains(strings.ToLower(p.name), strings.ToLower(*only))
	return !isNamed || *onlySluice && p.goal == 0 || p.isEnvoy && *envoyPath == ""
}

// play sets up a new shop and takes it through the stages.
func play(t harness.T, p protection, orders []order) []outcome {
	redis, service := harness.StartRedis(t, "--enable-debug-command", "local"), newService()
	upstream := harness.StartUpstream(t, p.inService(t, redis, service.ServeHTTP))
	t.Cleanup(func() { service.become(well) })
	ruleFile := harness.WriteFile(t, "rules.yaml", fmt.Sprintf(route, upstream.URL)+p.rules)
	var urls []string
	for range gateways {
		if p.isEnvoy {
			urls = append(urls, startEnvoy(t, *envoyPath, upstream.URL))
			continue
		}
		g := harness.StartGateway(t, "--rules", ruleFile, "--redis", redis.URL, "--trusted-proxies", "127.0.0.1")
		g.WaitReady()
		urls = append(urls, g.URL)
	}
	neighbour := connect(t, redis)
	time.Sleep(2 * time.Second) // gateways count each other once a second

	began, outcomes := time.Now(), make(chan []outcome, 1)
	go func() { outcomes <- send(orders, urls, began) }()
	end := began
	for _, s := range stages {
		end = end.Add(s.length)
		service.become(s.database)
		if s.busyRedis {
			overwhelm(t, neighbour, end)
		}
		time.Sleep(time.Until(end))
	}
	return <-outcomes
}

// stageAt returns the place of the stage at that time into the incident, or len(stages) once it is over.
func stageAt(at time.Duration) int {
	for i, s := range stages {
		if at -= s.length; at < 0 {
			return i
		}
	}
	return len(stages)
}
