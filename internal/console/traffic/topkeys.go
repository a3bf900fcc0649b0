package traffic

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// storedKeys is how many of a rule's keys a row names.
const storedKeys = 200

// keyTiers say how long keys stay in each step, in seconds, before they move to the next.
var keyTiers = []struct{ step, keep int64 }{{1, 2 * minute}, {minute, 6 * hour}, {hour, 7 * day}}

type keyStretch struct {
	app         int64
	rule        string
	start, step int64
}

type keySums map[keyStretch]*wire.KeySum

func (m keySums) at(stretch keyStretch) *wire.KeySum {
	if m[stretch] == nil {
		m[stretch] = new(wire.KeySum)
	}
	return m[stretch]
}

// keyRowsOf adds up the keys that one app reported for a second. It does so a rule at a time, in sum.
func keyRowsOf(at appSecond, reports []instanceReport, sum *wire.KeySum) (rows []store.KeyRow) {
	byRule := map[string][]wire.RuleKeys{}
	for _, r := range reports {
		for rule, keys := range r.Keys {
			rule = storable(rule, maxSeriesKey)
			byRule[rule] = append(byRule[rule], keys)
		}
	}
	for rule, reported := range byRule {
		sum.Reset()
		for _, keys := range reported {
			sum.Others += keys.Others
			for _, k := range keys.Top {
				k.KeyID = storableKey(k.KeyID)
				sum.Add(k)
			}
		}
		rows = append(rows, keyStretch{at.app, rule, at.second, 1}.row(sum))
	}
	return rows
}

func storableKey(id wire.KeyID) wire.KeyID {
	id.Key = storable(id.Key, wire.MaxRefusalText)
	id.By = rules.Key(storable(string(id.By), wire.MaxRefusalText))
	return id
}

// The flags of a stored key.
const (
	keyIsMissing = 1 << iota
	keyHasSource // its By follows its counts
)

func (m keySums) rows() []store.KeyRow {
	rows := make([]store.KeyRow, 0, len(m))
	for at, sum := range m {
		rows = append(rows, at.row(sum))
	}
	return rows
}

// row packs a sum: the count of the others, then each key with its flags and counts.
func (at keyStretch) row(sum *wire.KeySum) store.KeyRow {
	const usualKeySize = 24
	keys := sum.Busiest(storedKeys)
	data := binary.AppendVarint(make([]byte, 0, usualKeySize*len(keys.Top)), keys.Others)
	for _, k := range keys.Top {
		data = appendKey(data, k)
	}
	return store.KeyRow{AppID: at.app, Rule: at.rule, Start: at.start, Step: at.step, Data: data}
}

func appendKey(data []byte, k wire.KeyCount) []byte {
	var flags int64
	if k.Missing {
		flags |= keyIsMissing
	}
	if k.By != "" {
		flags |= keyHasSource
	}
	data = wire.PackBytes(data, k.Key)
	for _, n := range [...]int64{flags, k.Pass, k.Block, k.Shadow} {
		data = binary.AppendVarint(data, n)
	}
	if k.By != "" {
		data = wire.PackBytes(data, string(k.By))
	}
	return data
}

func readKeys(data []byte, into *wire.KeySum) error {
	r, text := wire.Unpacker{Rest: data}, string(data) // one copy serves all its keys
	into.Others += r.Number()
	for len(r.Rest) > 0 {
		length := len(r.Bytes())
		end := len(data) - len(r.Rest)
		flags := r.Number()
		k := wire.KeyCount{Pass: r.Number(), Block: r.Number(), Shadow: r.Number()}
		k.KeyID = wire.KeyID{Key: text[end-length : end], Missing: flags&keyIsMissing != 0}
		if flags&keyHasSource != 0 {
			k.By = rules.Key(r.Bytes())
		}
		into.Add(k)
	}
	return r.Err
}

// keyRows returns the rows of some rules, with those under their earlier names, each with the name that it was asked by.
func (s *Service) keyRows(ctx context.Context, appID int64, ruleNames []string, from, to int64) ([]store.KeyRow, error) {
	names, err := s.Names(ctx, appID)
	if err != nil {
		return nil, err
	}
	var sources []string
	asked := make(map[string]string, len(ruleNames)) // by current name
	for _, rule := range ruleNames {
		current := names.current(ruleSeries(rule))
		asked[current.Name] = rule
		sources = append(sources, names.sources(current)...)
	}
	rows, err := s.store.KeyRows(ctx, appID, sources, from, to)
	for i, row := range rows {
		rows[i].Rule = asked[names.at(ruleSeries(row.Rule), row.Start)]
	}
	return slices.DeleteFunc(rows, func(row store.KeyRow) bool { return row.Rule == "" }), err
}

// TopKeys returns up to limit of the busiest keys of each rule. An old period is
// widened to the whole minutes or hours in which its keys are kept.
func (s *Service) TopKeys(ctx context.Context, appID int64, ruleNames []string, from, to time.Time, limit int) ([]record.TopKeys, error) {
	if !from.Before(to) {
		return nil, errBackwards
	}
	start, end := from.Unix(), to.Add(time.Second-1).Unix()
	rows, err := s.keyRows(ctx, appID, ruleNames, start, end)
	if err != nil {
		return nil, err
	}
	sums := keySums{}
	for _, row := range rows {
		start, end = min(start, row.Start), max(end, row.Start+row.Step)
		if err := readKeys(row.Data, sums.at(keyStretch{rule: row.Rule})); err != nil {
			return nil, err
		}
	}
	all := make([]record.TopKeys, len(ruleNames))
	for i, rule := range ruleNames {
		keys := sums.at(keyStretch{rule: rule}).Ranked()
		all[i] = record.TopKeys{
			Rule: rule, From: time.Unix(start, 0).UTC(), To: time.Unix(end, 0).UTC(), Keys: append([]wire.KeyCount{}, keys.Cut(limit).Top...),
			Estimated: keys.Others > 0, Unattributed: keys.Others, Requests: keys.Cut(0).Others,
		}
	}
	return all, nil
}

// RollUpKeys moves keys to coarser steps as they age, and drops the oldest.
func (s *Service) RollUpKeys(ctx context.Context, now time.Time) error {
	var failures []error
	for i, next := range keyTiers[1:] {
		t := keyTiers[i]
		before := floor(now.Unix()-t.keep, next.step)
		failures = append(failures, s.store.RollUpKeys(ctx, t.step, next.step, before, func(rows []store.KeyRow) ([]store.KeyRow, error) {
			sums := keySums{}
			for _, row := range rows {
				if err := readKeys(row.Data, sums.at(keyStretch{row.AppID, row.Rule, floor(row.Start, next.step), next.step})); err != nil {
					return nil, err
				}
			}
			return sums.rows(), nil
		}))
	}
	last := keyTiers[len(keyTiers)-1]
	return errors.Join(append(failures, s.store.DropKeys(ctx, last.step, now.Unix()-last.keep))...)
}
