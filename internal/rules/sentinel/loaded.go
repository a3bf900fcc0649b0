package sentinel

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Loaded is what a client enforces once it has read some lists, whatever their
// spelling, order and names. A client gives its rules back in a form of its own.
type Loaded struct{ lists map[Type][]object }

// Load reads lists as the target does.
func (t Target) Load(lists map[Type][]byte) (Loaded, error) {
	var files []File
	for _, typ := range t.Types() {
		files = append(files, File{DataID: string(typ), Type: typ, Data: lists[typ]})
	}
	im := newImporter(Options{Literal: true, Desc: "loaded"})
	im.asLoaded = true
	result, err := im.run(files)
	if err != nil {
		return Loaded{}, err
	}
	set := *result.Set
	set.System = tightest(set.System)
	// The counts are those of one client already, and must not be cut again.
	x := newExporter(Types, &set, Target{Gateway: t.Gateway})
	return Loaded{x.lists}, x.problems.Err()
}

// tightest merges system rules as a client does.
func tightest(all []*rules.System) []*rules.System {
	var merged *rules.System
	for _, s := range all {
		if s.Mode == rules.Off {
			continue
		}
		if merged == nil {
			merged = &rules.System{Meta: s.Meta}
		}
		lower(&merged.MaxCPU, s.MaxCPU)
		lower(&merged.MaxLoad, s.MaxLoad)
		lower(&merged.MaxQPS, s.MaxQPS)
		lower(&merged.MaxConcurrency, s.MaxConcurrency)
		lower(&merged.MaxLatency, s.MaxLatency)
	}
	if merged == nil {
		return nil
	}
	return []*rules.System{merged}
}

func lower[N ~int | ~int64 | ~float64](bound **N, other *N) {
	if other != nil && (*bound == nil || *other < **bound) {
		*bound = other
	}
}

// Groups returns the names of the API groups.
func (l Loaded) Groups() []string {
	names := make([]string, len(l.lists[GatewayGroup]))
	for i, group := range l.lists[GatewayGroup] {
		names[i] = group["apiName"].(string)
	}
	return names
}

// Differences lists the types in which a client that has l does not enforce want.
// It may have more API groups: gateways define them in code, and alone they limit nothing.
func (l Loaded) Differences(want Loaded) (types []Type) {
	// On its first call, a client replaces an index from the end by the true one.
	fromEnd := map[any]bool{}
	for _, o := range want.lists[ParamFlow] {
		fromEnd[o["resource"]] = fromEnd[o["resource"]] || o["paramIdx"].(int) < 0
	}
	for _, typ := range Types {
		has, wanted := essences(l.lists[typ], fromEnd), essences(want.lists[typ], fromEnd)
		if typ == GatewayGroup {
			maps.DeleteFunc(has, func(essence string, _ bool) bool { return !wanted[essence] })
		}
		if !maps.Equal(has, wanted) {
			types = append(types, typ)
		}
	}
	return types
}

func essences(list []object, anyIndex map[any]bool) map[string]bool {
	all := make(map[string]bool, len(list))
	for _, written := range list {
		o := maps.Clone(written)
		delete(o, "name")
		delete(o, "desc")
		delete(o, "resourceMode") // the import has left out each rule that a wrong one disables
		if anyIndex[o["resource"]] {
			delete(o, "paramIdx")
		}
		if items, ok := o["predicateItems"].([]object); ok {
			o["predicateItems"] = slices.SortedFunc(slices.Values(items), func(a, b object) int { return strings.Compare(a.text(), b.text()) })
		}
		all[o.text()] = true
	}
	return all
}

func (o object) text() string {
	line, err := json.Marshal(o)
	if err != nil {
		panic(err) // only NaN and infinity fail, and Validate refuses them
	}
	return string(line)
}
