package traffic

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
)

// Names follows an app's rules through their renames. Counts are stored under the name
// that a rule had at the time, and are read under the name that it has now. A name
// stays with its last holder until another rule takes it, as instances may lag.
type Names struct {
	Version      int64 // of the release whose names are the current ones
	seq          int64
	holders      map[record.Series][]store.Naming // oldest first
	neverRenamed bool
}

// Names returns the names of an app's live release.
func (s *Service) Names(ctx context.Context, appID int64) (*Names, error) {
	version, seq, err := s.store.Head(ctx, appID)
	if err != nil {
		return nil, err
	}
	return s.NamesOf(ctx, record.App{ID: appID, Version: version, Seq: seq})
}

// NamesOf is Names for an app that has just been read.
func (s *Service) NamesOf(ctx context.Context, app record.App) (*Names, error) {
	cached, _ := s.names.Load(app.ID)
	if names, ok := cached.(*Names); ok && names.seq == app.Seq {
		return names, nil
	}
	namings, err := s.store.Namings(ctx, app.ID, app.Version)
	if err != nil {
		return nil, err
	}
	names := &Names{Version: app.Version, seq: app.Seq, holders: map[record.Series][]store.Naming{}, neverRenamed: true}
	for _, naming := range namings {
		series := record.Series{Kind: record.SeriesKindOf(naming.Kind), Name: naming.Name}
		names.holders[series] = append(names.holders[series], naming)
		names.neverRenamed = names.neverRenamed && naming.Latest == naming.Name
	}
	s.names.Store(app.ID, names)
	return names, nil
}

// namesake is the series whose renames another follows: for a canary's, which
// has the plan as a prefix, that of its resource, and otherwise itself.
func namesake(series record.Series) (prefix string, named record.Series) {
	if series.Kind != canarySeries {
		return "", series
	}
	plan, resource, _ := strings.Cut(series.Name, ":")
	return plan + ":", record.Series{Kind: record.ResourceSeries, Name: resource}
}

// holdersOf lists the rules that have had the name of a series, or gives nil if no rename has touched it.
func (n *Names) holdersOf(series record.Series) []store.Naming {
	_, series = namesake(series)
	return n.holders[series]
}

// latest is the current name of the last holder of a name, of those that had taken it by some point.
func (n *Names) latest(series record.Series, hadTaken func(store.Naming) bool) string {
	prefix, series := namesake(series)
	name := series.Name
	for i, holder := range n.holders[series] {
		if i == 0 || hadTaken(holder) {
			name = holder.Latest
		}
	}
	return prefix + name
}

// Now is the current name of the rule that has the name of a series, or had it last.
func (n *Names) Now(series record.Series) string { return n.Since(series, n.Version) }

// Since is the current name of the rule that had the name of a series in a release.
func (n *Names) Since(series record.Series, version int64) string {
	return n.latest(series, func(holder store.Naming) bool { return holder.Version <= version })
}

// Watched gives the resources that a plan's step watches under their current names. The step has those
// of the release in which it went to all or its canary ended, and until then those of the live one.
func (n *Names) Watched(step record.Step) []string {
	version := cmp.Or(step.StartVersion, step.EndVersion, n.Version)
	current := make([]string, len(step.Watched))
	for i, name := range step.Watched {
		current[i] = n.Since(record.Series{Kind: record.ResourceSeries, Name: name}, version)
	}
	return current
}

// at is the current name of the rule whose counts went to a series at a time.
func (n *Names) at(series record.Series, second int64) string {
	return n.latest(series, func(holder store.Naming) bool { return holder.Time.Unix() <= second })
}

// current is a series under its current name.
func (n *Names) current(series record.Series) record.Series {
	return record.Series{Kind: series.Kind, Name: n.Now(series)}
}

// sources are the names under which the counts of a current series may be stored.
func (n *Names) sources(series record.Series) []string {
	names := []string{series.Name}
	prefix, series := namesake(series)
	isIt := func(holder store.Naming) bool { return holder.Latest == series.Name }
	for other, holders := range n.holders {
		if other.Kind == series.Kind && other != series && slices.ContainsFunc(holders, isIt) {
			names = append(names, prefix+other.Name)
		}
	}
	return names
}

// tenures are the names of a current series, with the releases in which each was its own.
func (n *Names) tenures(series record.Series) (held []store.Tenure) {
	if n.holders[series] == nil {
		return []store.Tenure{{Name: series.Name, EndSeq: math.MaxInt64}}
	}
	for _, name := range n.sources(series) {
		holders := n.holders[record.Series{Kind: series.Kind, Name: name}]
		for i, holder := range holders {
			tenure := store.Tenure{Name: name, EndSeq: math.MaxInt64}
			if i > 0 {
				tenure.FirstSeq = holder.Seq
			}
			if i+1 < len(holders) {
				tenure.EndSeq = holders[i+1].Seq
			}
			if holder.Latest == series.Name {
				held = append(held, tenure)
			}
		}
	}
	return held
}

// byCurrentRule gives counts, which are by the rule names of a time, by the current ones.
func (n *Names) byCurrentRule(counts map[string]int64, second int64) map[string]int64 {
	if !n.renamesAny(counts, second) {
		return counts
	}
	renamed := make(map[string]int64, len(counts))
	for rule, count := range counts {
		renamed[n.at(ruleSeries(rule), second)] += count
	}
	return renamed
}

func (n *Names) renamesAny(counts map[string]int64, second int64) bool {
	if n.neverRenamed {
		return false
	}
	for rule := range counts {
		if n.at(ruleSeries(rule), second) != rule {
			return true
		}
	}
	return false
}

func ruleSeries(name string) record.Series { return record.Series{Kind: record.RuleSeries, Name: name} }
