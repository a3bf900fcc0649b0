package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/sentinellist"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Binding returns an app's binding to Sentinel, or nil, and the outside edits that wait for a decision.
func (s *Service) Binding(ctx context.Context, actor record.Actor, name string) (*record.Binding, []record.Drift, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return nil, nil, err
	}
	b, err := s.bound(ctx, app.ID)
	if err != nil || b == nil {
		return nil, nil, err
	}
	drifts, err := s.store.Drifts(ctx, app.ID)
	return &b.Binding, drifts, err
}

// UsualBinding is what a binding of that app has unless it says otherwise. It names every type.
func (s *Service) UsualBinding(app string) record.Binding {
	usual := record.Binding{Group: nacos.DefaultGroup, DataIDs: map[sentinel.Type]string{}}
	if s.nacos != nil {
		usual.Group = s.nacos.Group()
	}
	for _, typ := range sentinel.Types {
		usual.DataIDs[typ] = fmt.Sprintf("%s-%s-rules", app, typ)
	}
	return usual
}

// bound returns an app's binding, or nil if it has none.
func (s *Service) bound(ctx context.Context, appID int64) (*store.Bound, error) {
	b, err := s.store.Bound(ctx, appID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return &b, err
}

func (s *Service) boundApp(ctx context.Context, actor record.Actor, role record.Role, name string) (store.Bound, error) {
	app, err := s.app(ctx, actor, role, name)
	if err != nil {
		return store.Bound{}, err
	}
	b, err := s.store.Bound(ctx, app.ID)
	if errors.Is(err, store.ErrNotFound) {
		return b, fault.New(fault.NotFound, "app %q is not bound to Sentinel", name)
	}
	return b, err
}

// Bind returns the Change that binds an app to Sentinel, or alters its binding. It lays
// what each new data ID holds over the app's rules. The result has the findings, with or without an error.
func (s *Service) Bind(ctx context.Context, actor record.Actor, name string, asked record.Binding, opts convert.Options) (Change, convert.Result, error) {
	next, held, err := s.readBinding(ctx, actor, name, asked)
	if err != nil {
		return Change{}, convert.Result{}, err
	}
	live, err := s.Rules(ctx, actor, name, Live)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return Change{}, convert.Result{}, err
	}
	var files []sentinel.File
	for _, typ := range sentinel.Types {
		if content, isNew := held[typ]; isNew {
			files = append(files, sentinel.File{DataID: next.DataIDs[typ], Type: typ, Data: content})
		}
	}
	opts.Existing = live.Set
	result, err := next.Target().ImportFiles(files, opts)
	if err == nil && next.Gateway {
		result.Findings = append(result.Findings, movedFlowRules(next, held[sentinel.Flow], opts)...)
	}
	change := edit(record.Import, func(base *rules.Set) (draft, error) { return draft{set: base.Overlay(result.Set)}, nil })
	change.binds = new(next.Target())
	change.then = func(ctx context.Context, reason string) error { return s.storeBinding(ctx, actor, next, held, reason) }
	return change, result, err
}

// movedFlowRules warns of each flow rule of a gateway that it will get as a gateway rule.
func movedFlowRules(b store.Bound, content []byte, opts convert.Options) (moved []convert.Finding) {
	source := b.DataIDs[sentinel.Flow]
	result, err := sentinel.ImportFiles([]sentinel.File{{DataID: source, Type: sentinel.Flow, Data: content}}, opts)
	if err != nil {
		return nil
	}
	for _, l := range result.Set.Limits {
		if b.Target().ListOf(l) == sentinel.GatewayFlow {
			moved = append(moved, convert.Finding{Source: source, Problem: rules.Problem{Rule: l.Name}.Saying(
				"from the first change on, this is published in %s, so the gateway must read that data ID too", b.DataIDs[sentinel.GatewayFlow])})
		}
	}
	return moved
}

// readBinding completes and checks a binding, and reads the data IDs that are new to the app.
func (s *Service) readBinding(
	ctx context.Context, actor record.Actor, name string, asked record.Binding,
) (next store.Bound, held map[sentinel.Type][]byte, err error) {
	if err := cmp.Or(auth.Require(actor, record.Admin, name), CheckAppName(name)); err != nil {
		return next, nil, err
	}
	next = store.Bound{App: record.App{Name: name}, Instances: 1}
	if next.Binding, err = s.completeBinding(name, asked); err != nil {
		return next, nil, err
	}
	all, err := s.store.AllBound(ctx)
	if err != nil {
		return next, nil, err
	}
	var current store.Bound
	owners := map[string]string{}
	for _, b := range all {
		if b.App.Name == name {
			current, next.Instances, next.Adopted = b, b.Instances, b.Adopted
		} else if b.Group == next.Group {
			for _, dataID := range b.DataIDs {
				owners[dataID] = b.App.Name
			}
		}
	}
	next.Replaces = current.Binding
	held = map[sentinel.Type][]byte{}
	for _, typ := range next.Target().Types() {
		dataID := next.DataIDs[typ]
		if owner, taken := owners[dataID]; taken {
			return next, nil, fault.Field(string(typ), "%s already holds other rules of app %q", dataID, owner).WithKind(fault.Conflict)
		}
		owners[dataID] = name
		if current.Group != next.Group || current.DataIDs[typ] != dataID {
			if held[typ], err = s.readNacos(ctx, actor, name, next.Group, dataID, string(typ)); err != nil {
				return next, nil, err
			}
		}
	}
	return next, held, nil
}

var isHostName = record.Text(`[\w.:-]+`, 253)

func (s *Service) completeBinding(app string, asked record.Binding) (record.Binding, error) {
	usual := s.UsualBinding(app)
	b := record.Binding{
		Gateway: asked.Gateway, Group: cmp.Or(strings.TrimSpace(asked.Group), usual.Group),
		TokenServer: strings.TrimSpace(asked.TokenServer), DataIDs: map[sentinel.Type]string{},
	}
	for _, typ := range (sentinel.Target{Gateway: b.Gateway}).Types() {
		b.DataIDs[typ] = cmp.Or(strings.TrimSpace(asked.DataIDs[typ]), usual.DataIDs[typ])
	}
	for _, typ := range slices.Sorted(maps.Keys(asked.DataIDs)) {
		if usual.DataIDs[typ] == "" {
			return b, fault.Field("dataIds", "the rule type must be one of %v, not %s", sentinel.Types, strconv.Quote(string(typ)))
		}
		if b.DataIDs[typ] == "" && asked.DataIDs[typ] != "" {
			return b, fault.Field(string(typ), "only a gateway reads %s rules", typ)
		}
	}
	if b.TokenServer != "" {
		host, port, _ := net.SplitHostPort(b.TokenServer)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || !isHostName(host) {
			return b, fault.Field("tokenServer", "write the address at which the Java instances reach the token server, such as tokens.internal:18730")
		}
	}
	return b, nil
}

const nacosReadTimeout = 15 * time.Second

// readNacos lends the console's access to Nacos, which may hold other teams' rules
// and secrets. Only an admin of every app may name a data ID that is not plainly this app's.
func (s *Service) readNacos(ctx context.Context, actor record.Actor, app, group, dataID, field string) ([]byte, error) {
	if s.nacos == nil {
		return nil, fault.New(fault.Conflict, "this console has no Nacos; start it with --nacos")
	}
	client, err := s.nacos.InGroup(group)
	if err != nil {
		return nil, fault.Field("group", "a Nacos group is 1 to 128 ASCII letters, digits and _ - . :")
	}
	switch _, owner := sentinel.TypeOf(dataID); {
	case nacos.CheckDataID(dataID) != nil:
		return nil, fault.Field(field, "a data ID is 1 to 255 ASCII letters, digits and _ - . :")
	case strings.HasSuffix(dataID, wire.DataID("")):
		return nil, fault.Field(field, "a data ID that ends in %s holds a signed release of Sluice's own", wire.DataID(""))
	case owner != app && !actor.Can(record.Admin, ""):
		return nil, fault.Field(field, "%s is not named after this app, so only an admin of all apps may use it", dataID).WithKind(fault.Forbidden)
	}
	ctx, cancel := context.WithTimeout(ctx, nacosReadTimeout)
	defer cancel()
	content, err := client.Get(ctx, dataID)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "cannot read from Nacos: %v", err)
	}
	return []byte(content), nil
}

// storeBinding runs once the rules that held has are in the live release.
func (s *Service) storeBinding(ctx context.Context, actor record.Actor, b store.Bound, held map[sentinel.Type][]byte, reason string) (err error) {
	if b.App, err = s.store.App(ctx, b.App.Name); err != nil {
		return err
	}
	b.Lists = map[sentinel.Type]store.List{}
	for typ, content := range held {
		b.Lists[typ], b.Adopted = store.List{Version: b.App.Version, Replaceable: []string{sentinellist.Digest(typ, string(content))}}, ""
	}
	if len(held) == len(b.DataIDs) {
		x, err := s.Lists.Live(ctx, b)
		if err != nil {
			return err
		}
		theirs, errTheirs := x.Target.Load(held)
		if ours, errOurs := x.Loaded(); errTheirs == nil && errOurs == nil && len(theirs.Differences(ours)) == 0 {
			b.Adopted = x.Digest()
		}
	}
	entry := actor.Did(record.Bind)
	entry.App, entry.Reason = b.App.Name, reason
	entry.Subject = b.Group + ": " + strings.Join(slices.Sorted(maps.Values(b.DataIDs)), ", ")
	if b.TokenServer != "" {
		entry.Subject += "; " + b.TokenServer
	}
	err = s.store.Bind(ctx, b, entry)
	switch {
	case errors.Is(err, store.ErrExists):
		return fault.New(fault.Conflict, "another app has just been bound to one of these data IDs")
	case errors.Is(err, store.ErrStale):
		return fault.New(fault.Conflict, "someone else has just changed the binding: look at it, and try again")
	}
	s.outbox.Raise()
	return err
}

// publishThen publishes an edit whose Change has a second step, and takes that
// step. If it fails, the same edit can be made again.
func (s *Service) publishThen(ctx context.Context, actor record.Actor, e Edit) (record.Outcome, error) {
	if e.Terms != (record.Terms{}) {
		return record.Outcome{}, fault.New(fault.Invalid, "binding and adopting take effect at once and stay; they cannot expire or run under guard")
	}
	then := e.Change.then
	e.Change.then = nil
	outcome, err := s.Publish(ctx, actor, e)
	if err != nil || outcome.Waits() {
		return outcome, err
	}
	return outcome, then(ctx, strings.TrimSpace(e.Reason))
}

// NacosFile reads a data ID for Import. An empty group is the console's.
func (s *Service) NacosFile(ctx context.Context, actor record.Actor, app, group, dataID, typ string) (foreign.File, error) {
	if err := auth.Require(actor, record.Editor, app); err != nil {
		return foreign.File{}, err
	}
	group = cmp.Or(group, s.UsualBinding(app).Group)
	content, err := s.readNacos(ctx, actor, app, group, dataID, "dataId")
	if err == nil && len(content) == 0 {
		err = fault.Field("dataId", "Nacos has no %s in group %s; check the console's --nacos-namespace too", dataID, group)
	}
	return foreign.File{Type: typ, Name: dataID, Data: content}, err
}
