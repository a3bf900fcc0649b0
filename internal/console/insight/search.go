package insight

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const maxFoundRules = 100

// SearchAll looks for text in the apps that the actor may view, and in their live rules.
func (s *Service) SearchAll(ctx context.Context, actor record.Actor, text string) (found record.Found, err error) {
	apps, err := s.control.VisibleApps(ctx, actor)
	if err != nil || text == "" {
		return found, err
	}
	for _, app := range apps {
		if strings.Contains(strings.ToLower(app.Name), strings.ToLower(text)) {
			found.Apps = append(found.Apps, app.Name)
		}
		if app.Archived || found.More {
			continue
		}
		live, err := s.control.Snapshot(ctx, app, control.Live)
		if err != nil {
			return found, err
		}
		for _, rule := range Search(live.Set, text) {
			if found.More = len(found.Rules) == maxFoundRules; found.More {
				break
			}
			found.Rules = append(found.Rules, record.FoundRule{App: app.Name, Rule: rule})
		}
	}
	return found, nil
}

// Search returns the rules that have text, in any letter case, in their name, desc, resource or paths.
func Search(set *rules.Set, text string) []rules.Rule {
	text = strings.ToLower(text)
	has := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	return slices.DeleteFunc(set.All(), func(rule rules.Rule) bool {
		texts := []string{rule.Head().Name, rule.Head().Desc, rules.ResourceOf(rule)}
		return !slices.ContainsFunc(texts, has) && !slices.ContainsFunc(rules.MatchOf(rule).Paths, has)
	})
}
