package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A report is what became of every order under one protection.
type report struct {
	outcomes []outcome
	capacity map[health]float64
}

// goodput is the orders a second that were served in time during a stage, whoever sent them.
func (r report) goodput(stage int) float64 {
	return float64(len(r.where(func(o outcome) bool { return o.fate == served && stageAt(o.due+o.took) == stage }))) / stages[stage].length.Seconds()
}

// honestServed is the share of the honest buyers who came during a stage that were served in time.
func (r report) honestServed(stage int) float64 {
	buyers := report{outcomes: r.where(func(o outcome) bool { return o.crowd == honest && stageAt(o.due) == stage })}
	return float64(buyers.count(served)) / float64(len(buyers.outcomes))
}

// worstStage leaves out a stage in which the service has no capacity.
func (r report) worstStage() (worst stage, share float64) {
	share = math.Inf(1)
	for i, s := range stages {
		if capacity := r.capacity[s.database]; capacity > 0 && r.goodput(i)/capacity < share {
			worst, share = s, r.goodput(i)/capacity
		}
	}
	return worst, share
}

func (r report) where(keep func(outcome) bool) (kept []outcome) {
	for _, o := range r.outcomes {
		if keep(o) {
			kept = append(kept, o)
		}
	}
	return kept
}

func (r report) print() {
	rows := []string{"stage\tgoodput\tof capacity\thonest served\ttheir p99\t" + fateNames}
	for i, s := range stages {
		all := report{outcomes: r.where(func(o outcome) bool { return stageAt(o.due) == i })}
		buyers := report{outcomes: all.where(func(o outcome) bool { return o.crowd == honest })}
		rows = append(rows, fmt.Sprintf("%s\t%.0f/s\t%s\t%s\t%s\t%s", s.name, r.goodput(i), percent(r.goodput(i), r.capacity[s.database]),
			percent(r.honestServed(i), 1), buyers.p99(outcome.waited), all.fates()))
	}
	printTable(rows)
	rows = []string{"in all stages\t" + fateNames}
	for _, c := range crowds {
		rows = append(rows, c.name+"\t"+report{outcomes: r.where(func(o outcome) bool { return o.crowd == c })}.fates())
	}
	printTable(rows)
	fmt.Printf("99%% of the orders were sent within %s of their time.\n", r.p99(func(o outcome) time.Duration { return o.sentAfter }))
}

var (
	fates     = slices.Concat(layers, []string{timedOut, failed, served})
	fateNames = strings.Join(fates, "\t")
)

func (r report) count(fate string) int {
	return len(r.where(func(o outcome) bool { return o.fate == fate }))
}

func (r report) fates() string {
	var cells []string
	for _, fate := range fates {
		cells = append(cells, fmt.Sprint(r.count(fate)))
	}
	return strings.Join(cells, "\t")
}

func (r report) p99(of func(outcome) time.Duration) string {
	var times []time.Duration
	for _, o := range r.outcomes {
		times = append(times, of(o))
	}
	slices.Sort(times)
	if p99 := times[len(times)*99/100]; p99 < patience {
		return fmt.Sprint(p99.Milliseconds(), " ms")
	}
	return timedOut
}

func percent(part, whole float64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}

func printCrowds(orders []order) {
	var loads []string
	for _, c := range crowds {
		loads = append(loads, fmt.Sprintf("%s %g×", c.name, c.load))
	}
	length := orders[len(orders)-1].due.Seconds()
	fmt.Printf("The surge: %.0f orders a second for %.0f s. In multiples of capacity: %s.\n", float64(len(orders))/length, length, strings.Join(loads, ", "))
}

// printTable aligns rows whose cells are separated by tabs.
func printTable(rows []string) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(w, strings.Join(rows, "\t\n")+"\t\n")
	_ = w.Flush()
}
