package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// Share is a part of all requests, typed as 20% or as 0.2.
type Share float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		n /= 100
	}
	if *s = Share(n); err != nil || !(n >= 0 && n < 1) {
		return fmt.Errorf("%q is not a share under 100%%: write 20%% or 0.2", text)
	}
	return nil
}

// ParsePlan reads a plan file in YAML or JSON.
func ParsePlan(data []byte) (d record.Draft, err error) {
	docs, err := tree.Parse(data)
	if err != nil {
		return d, rules.Problems{rules.Problem{}.Because(err)}
	}
	if len(docs) != 1 {
		return d, errors.New("a plan file holds one plan")
	}
	err = fields{
		"name": text(&d.Name), "reason": text(&d.Reason), "start": instant(&d.Start), "end": instant(&d.End),
		"expiresIn": func(n *tree.Node) error {
			d.ExpiresIn = new(rules.Duration)
			return d.ExpiresIn.UnmarshalText([]byte(n.Text))
		},
		"guard": func(n *tree.Node) error {
			d.Guard = &record.Guard{Within: record.UsualGuard}
			return guardFields(d.Guard).read(n)
		},
		"canary": func(n *tree.Node) error {
			d.Canary = new(record.Canary)
			return readCanary(n, d.Canary)
		},
		"apps": each(&d.Apps, func(i *record.Intent) fields {
			return fields{"app": text(&i.App), "shadow": flag(&i.Shadow), "changes": each(&i.Changes, amendmentFields)}
		}),
	}.read(&docs[0])
	return d, err
}

func guardFields(g *record.Guard) fields {
	share := func(bound **float64) reader {
		return func(n *tree.Node) error {
			*bound = new(float64)
			return (*Share)(*bound).UnmarshalText([]byte(n.Text))
		}
	}
	return fields{
		"within":     func(n *tree.Node) error { return g.Within.UnmarshalText([]byte(n.Text)) },
		"maxRefused": share(&g.MaxRefused), "maxErrors": share(&g.MaxErrors),
		"minRequests": func(n *tree.Node) (err error) {
			g.MinRequests, err = n.Int()
			return err
		},
	}
}

func amendmentFields(a *rules.Amendment) fields {
	return fields{
		"rule": text(&a.Rule), "before": text(&a.Before), "remove": flag(&a.Remove), "last": flag(&a.Last),
		"add": func(n *tree.Node) error {
			if a.Add = rules.Kind(strings.ToLower(n.Text)); !slices.Contains(rules.Kinds, a.Add) {
				return fmt.Errorf("name the kind of the new rule, one of %v", rules.Kinds)
			}
			return nil
		},
		"set": func(n *tree.Node) (err error) {
			if n.Kind != tree.Object {
				return fmt.Errorf("expected fields with values, such as {threshold: 500}, not %s", n)
			}
			a.Set = map[string]json.RawMessage{}
			for _, item := range n.Items {
				if a.Set[item.Key] != nil {
					return fmt.Errorf("%s is given twice", tree.Quote(item.Key))
				}
				if a.Set[item.Key], err = json.Marshal(plain(item)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// plain leaves it to the console to say what a value means: it reads numbers from text too.
func plain(n tree.Node) any {
	switch n.Kind {
	case tree.List:
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = plain(item)
		}
		return list
	case tree.Object:
		entries := map[string]any{}
		for _, item := range n.Items {
			entries[item.Key] = plain(item)
		}
		return entries
	case tree.Scalar:
		if _, err := strconv.ParseFloat(n.Text, 64); err == nil && json.Valid([]byte(n.Text)) {
			return json.Number(n.Text)
		}
		return n.Text
	default:
		return nil
	}
}

type (
	reader func(*tree.Node) error
	fields map[string]reader
)

// read gives each member of an object to the reader of its name, in any letter case.
func (f fields) read(n *tree.Node) error {
	fail := func(at *tree.Node, err error) error {
		return rules.Problems{rules.Problem{Line: at.Line, Field: at.Key}.Because(err)}
	}
	names, seen := slices.Sorted(maps.Keys(f)), map[int]bool{}
	if n.Kind != tree.Object {
		return fail(n, fmt.Errorf("expected an object with fields of %s, not %s", strings.Join(names, ", "), n))
	}
	for i := range n.Items {
		item := &n.Items[i]
		at := slices.IndexFunc(names, func(name string) bool { return tree.Fold(name) == tree.Fold(item.Key) })
		var err error
		switch {
		case at < 0:
			err = fmt.Errorf("unknown field; there are %s", strings.Join(names, ", "))
		case seen[at]:
			err = errors.New("is given twice")
		case item.Kind != tree.Null:
			err = f[names[at]](item)
		}
		if _, placed := errors.AsType[rules.Problems](err); placed {
			return err
		}
		if seen[at] = true; err != nil {
			return fail(item, err)
		}
	}
	return nil
}

func each[T any](list *[]T, of func(*T) fields) reader {
	return func(n *tree.Node) error {
		for _, item := range n.Each() {
			var v T
			if err := of(&v).read(&item); err != nil {
				return err
			}
			*list = append(*list, v)
		}
		return nil
	}
}

func text(s *string) reader {
	return func(n *tree.Node) error {
		if *s = n.Text; n.Kind != tree.Scalar {
			return fmt.Errorf("must be text, not %s", n)
		}
		return nil
	}
}

func flag(b *bool) reader {
	return func(n *tree.Node) (err error) {
		*b, err = n.Bool()
		return err
	}
}

// instant insists on a zone: the machine that reads the file is seldom where the sale is.
func instant(t *time.Time) reader {
	return func(n *tree.Node) error {
		if at, ok := record.ParseZonedTime(n.Text); ok {
			*t = at
			return nil
		}
		return fmt.Errorf("write a time with its zone, such as 2030-11-11T00:00:00+08:00, not %s", n)
	}
}
