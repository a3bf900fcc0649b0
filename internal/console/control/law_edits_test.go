package control_test

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// These make up the edits that people want. A limit stays of the sort that starts its desc, so any two edits of it fit together.

const plain = "LIMIT"

var limitSorts = []string{plain, "QUOTA", "BAN", "ADAPTIVE"}

func (w *world) newLimit(base *rules.Set) *rules.Limit {
	return w.newLimitOf(pick(w, limitSorts), base)
}

func (w *world) newLimitOf(sort string, base *rules.Set) *rules.Limit {
	n := w.fresh()
	l := limit(fmt.Sprint(strings.ToLower(sort), n), float64(n))
	l.Desc, l.Resource = fmt.Sprint(sort, n), pick(w, base.Routes).Name
	switch sort {
	case "QUOTA":
		l.Key, l.Scope, l.Window = []rules.Key{"jwt:sub"}, rules.Cluster, rules.Window(24*time.Hour)
		l.Tiers = map[string]float64{lawTiers[0]: float64(w.fresh()), lawTiers[1]: float64(w.fresh())}
	case "BAN":
		l.Key, l.Scope, l.BanFor = []rules.Key{"body:username"}, rules.Cluster, rules.Duration(time.Hour)
	case "ADAPTIVE":
		l.Algorithm, l.Threshold = rules.Adaptive, 0
	}
	return l
}

func (w *world) edited(l *rules.Limit) *rules.Limit {
	edited := *l
	switch n := w.random.IntN(4); {
	case n < 2 && l.Algorithm == rules.Adaptive:
		edited.FairBy = []rules.Key{rules.Key(fmt.Sprint("header:X-", w.fresh()))}
	case n < 2 && isBan(l.Desc):
		edited.BanFor = rules.Duration(time.Duration(w.fresh()) * time.Minute)
	case n < 2 && isQuota(l.Desc):
		edited.Tiers = maps.Clone(l.Tiers)
		edited.Tiers[pick(w, lawTiers)] = float64(w.fresh())
	case n == 2 && isQuota(l.Desc):
		edited.Window = rules.Window(time.Duration(w.fresh()) * time.Minute)
	case n == 2 && l.Algorithm != rules.Adaptive:
		edited.Window = rules.Window(time.Duration(w.fresh()) * time.Second)
	default:
		edited.Threshold = float64(w.fresh())
	}
	return &edited
}

func (w *world) withTierRenamed(tiers map[string]float64) map[string]float64 {
	renamed := maps.Clone(tiers)
	delete(renamed, lawTiers[1])
	renamed[lawTiers[2]] = float64(w.fresh())
	return renamed
}

func (w *world) withEditedSettings(set *rules.Set) *rules.Set {
	edited := set.Settings
	*pick(w, []*string{&edited.JWT.JWKS, &edited.JWT.Issuer, &edited.JWT.Audience}) = fmt.Sprint("https://id.invalid/", w.fresh())
	return rules.NewSet(edited, set.All())
}

// renamed gives a rule a new name all through a set, as someone would who edits the file.
func (w *world) renamed(set *rules.Set, old string) (after *rules.Set, name string) {
	name = fmt.Sprint("name", w.fresh())
	swap := func(names ...*string) {
		for _, at := range names {
			if *at == old {
				*at = name
			}
		}
	}
	after, err := rules.Parse(rules.EncodeJSON(set))
	w.must(err)
	for _, r := range after.Routes {
		swap(&r.Name)
	}
	for _, l := range after.Limits {
		swap(&l.Name, &l.Resource)
	}
	for _, a := range after.Access {
		swap(&a.Resource)
	}
	return after, name
}

func (w *world) editedFile(file *rules.Set) *rules.Set {
	switch n := w.random.IntN(7); {
	case n == 0 || len(file.Limits) == 0:
		return file.With("", w.newLimit(file))
	case n == 1:
		return file.Without(pick(w, file.Limits).Name)
	case n == 2:
		file, _ = w.renamed(file, pick(w, file.Routes).Name)
		return file
	case n == 3:
		return w.withEditedSettings(file)
	}
	edited := w.edited(pick(w, file.Limits))
	return file.With(edited.Name, edited)
}
