package sentinel

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

const byArgument = "key: 'arg:0', missing: skip, "

var fourClients = Target{Instances: 4, TokenServer: true}

// fallbacks has, for a cluster limit on four clients, the count, burst and exceptions that each applies by itself.
var fallbacks = []struct{ fields, counts, note string }{
	{"threshold: 103", "25 0 []", "admits 25 a second"},
	{"threshold: 6000, window: 1m", "25 0 []", "admits 25 a second"},
	{"threshold: 100, outageThreshold: 40", "10 0 []", "admits 10 a second"},
	{"threshold: 100, outageThreshold: 40, cost: 2", "5 0 []", "admits 5 a second"},
	{"threshold: 100, outage: closed", "0 0 []", "refuses"},
	{"threshold: 3", "0 0 []", "refuses"},
	{"threshold: 10, window: 1m", "0 0 []", "refuses"},
	{"threshold: 10, window: 1m, algorithm: leaky-bucket", "0 0 []", "refuses"},
	{"threshold: 100, window: 24h", "0 0 []", "refuses"},
	{"threshold: 3600000, window: 1h", "0 0 []", "refuses"},
	{"threshold: 100, window: 24h, outage: open", "1 0 []", "admits everything"},
	{"threshold: 2800, algorithm: leaky-bucket", "700 0 []", "round the gap between requests to 1 ms"},
	{byArgument + "threshold: 1", "1 0 []", "admits 1 in 1s for each key"},
	{byArgument + "threshold: 1, outage: closed", "0 0 []", "refuses"},
	{byArgument + "threshold: 1, window: 1m", "0 0 []", "refuses"},
	{byArgument + "threshold: 1, window: 24h, exceptions: {vip: 400}", "0 0 [{0}]", "refuses"},
	{byArgument + "threshold: 9, window: 1m, exceptions: {low: 3, vip: 41}", "2 0 [{0} {10}]", "whose share is under 1"},
	{byArgument + "threshold: 40, outageThreshold: 20, algorithm: token-bucket, burst: 81, exceptions: {no: 0, vip: 80}", "5 5 [{0} {10}]", "admits 5 in 1s"},
	{byArgument + "threshold: 2, window: 1h, algorithm: token-bucket, burst: 9", "0 0 []", "refuses"},
	{byArgument + "threshold: 3, outageThreshold: 1, cost: 3, exceptions: {vip: 72}", "1 0 [{2}]", "admits 1 in 1s"},
	{byArgument + "threshold: 8, algorithm: token-bucket, burst: 9, cost: 2", "1 0 []", "admits 1 in 1s"},
	{byArgument + "threshold: 0, algorithm: token-bucket, burst: 9", "0 2 []", "refuses"},
}

// published returns a cluster limit, and the one list that has it.
func published(t *testing.T, target Target, fields string) (*rules.Set, File, Exported) {
	t.Helper()
	set := setOf(t, rules.KindLimit, "resource: r, scope: cluster, flowId: 7, "+fields)
	exported, err := target.Export(set)
	if err != nil {
		t.Fatalf("{%s}: %v", fields, err)
	}
	typ := target.ListOf(set.Limits[0])
	return set, File{string(typ), typ, exported.JSON[typ]}, exported
}

func countsIn(t *testing.T, list File) string {
	t.Helper()
	var read []struct {
		Count, BurstCount float64
		ParamFlowItemList []struct{ Count int }
	}
	if err := json.Unmarshal(list.Data, &read); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(read[0].Count, read[0].BurstCount, read[0].ParamFlowItemList)
}

func TestAClientWithNoTokenServerKeepsToItsShare(t *testing.T) {
	for _, c := range fallbacks {
		t.Run(c.fields, func(t *testing.T) {
			_, list, exported := published(t, fourClients, c.fields)
			if got := countsIn(t, list); got != c.counts || !strings.Contains(fmt.Sprint(exported.Notes), c.note) {
				t.Errorf("got %s with the notes %v, want %s and %q", got, exported.Notes, c.counts, c.note)
			}
		})
	}
}

func TestGoInstancesKnowWhichCountsAreZero(t *testing.T) {
	for _, c := range fallbacks {
		for instances := 1; instances <= 12; instances++ {
			set, list, _ := published(t, Target{Instances: instances, TokenServer: true}, c.fields)
			l, counts := set.Limits[0], countsIn(t, list)
			if refuses := l.Fallback().Refuses(l.Threshold, instances); refuses != strings.HasPrefix(counts, "0 ") {
				t.Errorf("{%s} on %d instances has the counts %s, but Refuses is %v", c.fields, instances, counts, refuses)
			}
		}
	}
}

func TestALoneClientRefusesAQuotaToo(t *testing.T) {
	_, list, _ := published(t, Target{Instances: 1, TokenServer: true}, byArgument+"threshold: 1, window: 24h")
	if got := countsIn(t, list); got != "0 0 []" {
		t.Errorf("got %s", got)
	}
}

func TestSentinelsOwnTokenServerKeepsTheTotal(t *testing.T) {
	for _, fields := range []string{"threshold: 100, outage: closed", "threshold: 100, outageThreshold: 8", "threshold: 360000, window: 1h"} {
		_, list, exported := published(t, Target{Instances: 4}, fields)
		if got := countsIn(t, list); got != "25 0 []" || !strings.Contains(fmt.Sprint(exported.Notes), "admits 25 a second") {
			t.Errorf("{%s}: got %s with the notes %v", fields, got, exported.Notes)
		}
	}
}

func TestAFallbackComesBackAsItsLimit(t *testing.T) {
	for _, target := range []Target{fourClients, {Instances: 1, TokenServer: true}} {
		for _, c := range fallbacks {
			set, list, _ := published(t, target, c.fields)
			opts := Options{Literal: true}
			if set.Limits[0].Cost > 1 { // which no list holds
				opts.Existing = set
			}
			wantChanges(t, set, list, Target{}, opts, "")
		}
	}
}

// wantChanges imports a list, and compares how it departs from set.
func wantChanges(t *testing.T, set *rules.Set, list File, target Target, opts Options, want string, publishedFor ...Target) {
	t.Helper()
	back, err := target.ImportFiles([]File{list}, opts, publishedFor...)
	if err != nil {
		t.Errorf("%v in %s", err, list.Data)
		return
	}
	var changes []string
	for _, c := range rules.Diff(set, back.Set, nil) {
		changes = append(changes, fmt.Sprint(c.Field, "=", c.New))
	}
	if slices.Sort(changes); strings.Join(changes, " ") != want {
		t.Errorf("got %q, want %q from %s", changes, want, list.Data)
	}
}

// asJavaKeepsIt drops the fields that Sentinel does not know, as a client or a dashboard does.
func asJavaKeepsIt(list File) File {
	unknown := regexp.MustCompile(`"limit":\{("exceptions":\{[^}]*\}|[^}])*\},|"sharedBy":\d+,|"name":"\w+",`)
	list.Data = unknown.ReplaceAll(list.Data, nil)
	return list
}

func TestAListSavedByADashboardKeepsItsLimits(t *testing.T) {
	for _, c := range fallbacks {
		set, list, _ := published(t, fourClients, c.fields)
		list = edited(t, asJavaKeepsIt(list), `"flowId":7`, `"flowId":1`)
		for _, now := range []Target{fourClients, {Instances: 2, TokenServer: true}, {Instances: 5, TokenServer: true}, {Instances: 4}} {
			wantChanges(t, set, list, now, Options{Literal: true, Existing: set}, "", fourClients)
		}
	}
}

func TestAClientIsComparedByItsFallback(t *testing.T) {
	count := regexp.MustCompile(`"count":\d+`)
	for _, target := range []Target{fourClients, {Instances: 1, TokenServer: true}} {
		load := func(list File) Loaded {
			loaded, err := target.Load(map[Type][]byte{list.Type: list.Data})
			if err != nil {
				t.Fatalf("%v in %s", err, list.Data)
			}
			return loaded
		}
		for _, c := range fallbacks {
			_, list, _ := published(t, target, c.fields)
			sent, given := load(list), asJavaKeepsIt(list)
			if differences := load(given).Differences(sent); differences != nil {
				t.Errorf("{%s}: a client that has loaded it differs in %v", c.fields, differences)
			}
			if given.Data = count.ReplaceAll(given.Data, []byte(`"count":77`)); load(given).Differences(sent) == nil {
				t.Errorf("{%s}: a client with another count does not differ", c.fields)
			}
		}
	}
}
