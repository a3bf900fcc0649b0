package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// ConflictError means that an edit would undo what others did, which its author has not seen.
type ConflictError struct {
	Rules  []string
	Live   int64               // the version to give as Edit.Seen, in order to go ahead
	Theirs []rules.Change      // what they changed in those rules
	By     []record.AuditEntry // who did and why, oldest first, each with its part of that
	// OutsideFile means that they did so since the last apply, and that Edit.Overwrite goes ahead.
	OutsideFile bool
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("someone else has changed the same rules: %s; the live version is %d", strings.Join(e.Rules, ", "), e.Live)
}

// merge makes an edit's change to its base, and carries that over to the live release.
func (s *Service) merge(ctx context.Context, app record.App, e Edit) (*store.Snapshot, draft, error) {
	if app.Archived {
		return nil, draft{}, fault.New(fault.Conflict, "app %q is archived; restore it to change its rules", app.Name)
	}
	release := func(version int64) (*store.Snapshot, error) { return s.Snapshot(ctx, app, version) }
	head, err := release(Live)
	if err != nil {
		return nil, draft{}, err
	}
	base, err := release(e.Base)
	if fault.Is(err, fault.NotFound) {
		err = fault.New(fault.Conflict, "the base version %d does not exist; the live version is %d", e.Base, app.Version)
	}
	if err != nil {
		return nil, draft{}, err
	}
	mine, contested, err := rebase(e.Change, base, head, release)
	if err == nil && len(contested) > 0 {
		err = s.requireSeen(ctx, app, e.Seen, base, head, contested)
	}
	if err != nil {
		return nil, draft{}, err
	}
	mine.renames, err = s.withNamesTakenBack(ctx, app, head, mine)
	if err == nil && e.Change.action == record.Promote {
		err = checkNewBlocks(base, head, mine)
	}
	return head, mine, err
}

// withNamesTakenBack adds to a draft's renames the rules that it drops and adds again under an earlier name,
// as does a file from before a rename. They keep their history, so their review must call them renamed.
func (s *Service) withNamesTakenBack(ctx context.Context, app record.App, head *store.Snapshot, d draft) (map[string]string, error) {
	added := addedBy(d, head)
	if len(added) == 0 {
		return d.renames, nil
	}
	gone := droppedBy(d, head)
	if len(gone) == 0 {
		return d.renames, nil
	}
	names := slices.Sorted(maps.Keys(added))
	lineages, err := s.store.LastLineages(ctx, app.ID, names)
	renames := map[string]string{}
	maps.Copy(renames, d.renames)
	for _, name := range names {
		if old := gone[lineages[name]]; old != nil && old.Kind() == added[name] {
			renames[old.Head().Name] = name
			delete(gone, lineages[name])
		}
	}
	return renames, err
}

// addedBy gives the kind of each rule that is new in d, by name.
func addedBy(d draft, head *store.Snapshot) map[string]rules.Kind {
	added := map[string]rules.Kind{}
	for _, rule := range d.set.All() {
		if _, stays := head.Lineage[rule.Head().Name]; !stays {
			added[rule.Head().Name] = rule.Kind()
		}
	}
	for _, name := range d.renames {
		delete(added, name)
	}
	return added
}

// droppedBy gives the rules of head that d has under no name, by lineage.
func droppedBy(d draft, head *store.Snapshot) map[int64]rules.Rule {
	gone := make(map[int64]rules.Rule, len(head.Lineage))
	for _, rule := range head.Set.All() {
		gone[head.Lineage[rule.Head().Name]] = rule
	}
	for old := range d.renames {
		delete(gone, head.Lineage[old])
	}
	for _, rule := range d.set.All() {
		delete(gone, head.Lineage[rule.Head().Name])
	}
	return gone
}

// rebase returns head with the change made, and the rules in which that meets what others did since base.
func rebase(change Change, base, head *store.Snapshot, release releaseReader) (next draft, contested []string, err error) {
	if base.Version == head.Version {
		next, err = change.apply(head, release)
		return next, nil, err
	}
	theirs := rules.Edited{Set: head.Set, Renames: base.RenamesTo(head)}
	mine, err := change.apply(base, release)
	if err != nil {
		return next, nil, err
	}
	if change.total {
		next, err = change.apply(head, release)
		if err != nil {
			return next, nil, err
		}
		touched := rulesOf(diff(head.Set, next.set, next.renames), next.renames)
		// A rule that they removed may come back under an older name than base has for it.
		untouched := func(name string) bool { return !has(touched, name) && !has(touched, mine.renames[name]) }
		return next, slices.DeleteFunc(rulesOf(diff(base.Set, head.Set, theirs.Renames), nil), untouched), nil
	}
	merged, contested := rules.Rebase(base.Set, rules.Edited{Set: mine.set, Renames: mine.renames}, theirs)
	next = draft{set: merged.Set, renames: merged.Renames}
	if len(mine.made) == 0 {
		return next, contested, nil
	}

	// What was asked for holds even where base had it already, so that the merge saw no change.
	resources := base.Set.ResourceRenames(theirs.Renames)
	for _, a := range mine.made {
		a.Rule = cmp.Or(theirs.Renames[a.Rule], a.Rule)
		a.Set = withResources(a.Set, func(name string) string { return cmp.Or(resources[name], name) })
		next.made = append(next.made, a)
	}
	next.set, _, err = merged.Set.Amend(next.made)
	if err != nil {
		return next, nil, err
	}
	for _, name := range rulesOf(diff(merged.Set, next.set, nil), nil) {
		if !slices.Contains(contested, name) {
			contested = append(contested, name)
		}
	}
	return next, contested, nil
}

// rulesOf lists, sorted, the rules that changes touch. Those that renames has are listed under their old names too.
func rulesOf(changes []rules.Change, renames map[string]string) []string {
	var names []string
	for _, c := range changes {
		names = append(names, ruleOf(c))
	}
	for old := range renames {
		names = append(names, old)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func ruleOf(c rules.Change) string {
	if c.Kind == rules.KindSettings {
		return string(rules.KindSettings)
	}
	return c.Rule
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// requireSeen returns a conflict unless all that others did to the contested rules is in the release seen.
func (s *Service) requireSeen(ctx context.Context, app record.App, seen int64, base, head *store.Snapshot, contested []string) error {
	by, err := s.whoChanged(ctx, app, base.Version, head.Version, contested)
	if err != nil {
		return err
	}
	if seen > base.Version && !slices.ContainsFunc(by, func(e record.AuditEntry) bool { return e.Version > seen }) {
		return nil
	}
	renames := base.RenamesTo(head)
	named := map[string]bool{}
	for _, name := range contested {
		named[name], named[renames[name]] = true, true
	}
	theirs := slices.DeleteFunc(diff(base.Set, head.Set, renames), func(c rules.Change) bool { return !named[ruleOf(c)] })
	return &ConflictError{Rules: contested, Live: head.Version, Theirs: theirs, By: by}
}

func (s *Service) whoChanged(ctx context.Context, app record.App, after, upTo int64, names []string) ([]record.AuditEntry, error) {
	if slices.Contains(names, string(rules.KindSettings)) {
		names = append(slices.Clone(names), "")
	}
	return s.store.ChangedBetween(ctx, app.ID, after, upTo, names)
}
