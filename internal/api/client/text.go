package client

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// line keeps users' text on one line, and out of the terminal's controls.
func line(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

func cell(value any) string {
	if t, ok := value.(time.Time); ok {
		return t.Local().Format(time.RFC3339)
	}
	return cmp.Or(line(fmt.Sprint(value)), "-")
}

// table gives a row to each item, under a header of words.
func table[T any](header string, items []T, row func(T) []any) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cell(value))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
	return text.String()
}

func valueText(value any) string {
	if value == nil {
		return "(none)"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSpace(text.String())
}

func changeText(c rules.Change) string {
	subject := strings.TrimSpace(string(c.Kind) + " " + c.Rule)
	switch {
	case c.Field != "":
		return line(fmt.Sprintf("~ %s: %s → %s", strings.TrimSpace(subject+" "+c.Field), valueText(c.Old), valueText(c.New)))
	case c.New == nil:
		return line("- " + subject + ": " + valueText(c.Old))
	}
	return line("+ " + subject + ": " + valueText(c.New))
}

// ChangesText gives a line to each change: + added, - removed, ~ changed.
func ChangesText(changes []rules.Change) string {
	var text strings.Builder
	for _, c := range changes {
		text.WriteString(changeText(c) + "\n")
	}
	return text.String()
}

// OutcomeText says what an edit changed, or would change.
func OutcomeText(p api.Outcome) string {
	outcome := "no changes; the live version is"
	if p.Published {
		outcome = "published version"
		if p.Plan != nil && p.Plan.OnTrial() {
			outcome = "published to the canary only, in version"
		}
	} else if len(p.Changes) > 0 {
		outcome = "not published; the live version is"
	}
	text := fmt.Sprintf("%s%s %d\n", ChangesText(p.Changes), outcome, p.Version)
	if p.Plan != nil {
		text += StandingText(*p.Plan) + "\n"
	}
	return text
}

// DeliveryText says how far a release has come.
func DeliveryText(d record.Delivery) string {
	if !d.Live && d.Applied == 0 {
		return "replaced"
	}
	parts := []string{fmt.Sprintf("applied on %d of %d instances", d.Applied, d.Instances)}
	if d.Canary > 0 {
		parts[0] += fmt.Sprintf(", %d of them as a canary", d.Canary)
	}
	if d.Lost > d.ShutOut {
		parts[0] += fmt.Sprintf(" (%d lost)", d.Lost-d.ShutOut)
	}
	if d.ShutOut > 0 {
		parts[0] += fmt.Sprintf(" (%d with a refused token)", d.ShutOut)
	}
	switch d.Nacos {
	case record.NacosPublished:
		parts = append(parts, "in Nacos")
	case record.NacosPending:
		parts = append(parts, "not yet in Nacos")
	case record.NacosFailing:
		parts = append(parts, "not in Nacos: "+d.NacosError)
	case record.NacosOff, record.NacosSkipped:
	}
	return line(strings.Join(append(parts, d.Failures...), "; "))
}

// HistoryText lists releases.
func HistoryText(releases []record.Release) string {
	return table("VERSION TIME ACTOR ACTION RULES STATE REASON", releases, func(r record.Release) []any {
		return []any{r.Version, r.Time, r.Actor, actionText(r), r.Rules, DeliveryText(r.Delivery), r.Reason}
	})
}

// StatusText gives the live release and a row for each instance.
func StatusText(s Status) string {
	head := "no release yet\n"
	if r := s.Release; r.Version > 0 {
		head = fmt.Sprintf("version %d, by %s at %s: %s\n%s\n", r.Version, line(r.Actor), cell(r.Time), line(r.Reason), DeliveryText(r.Delivery))
	}
	if s.RedisMismatch != "" {
		head += "warning: " + line(record.RedisWarning(s.RedisMismatch)) + "\n"
	}
	if len(s.Instances) == 0 {
		return head
	}
	return head + "\n" + table("INSTANCE KIND HOST STATE VERSION SOURCE SEEN NOTES", s.Instances, func(i record.Instance) []any {
		notes := sideNotes(i)
		if i.Error != "" {
			notes = append(notes, i.Error)
		}
		for _, r := range i.Rules {
			notes = append(notes, r.Rule+" is "+r.State)
		}
		return []any{i.ID, i.Kind, i.Host, i.Presence, i.Version, i.Source, i.LastSeen, strings.Join(notes, "; ")}
	})
}

// AuditText gives a line to each entry, with its changes indented below it.
func AuditText(entries []record.AuditEntry) string {
	var text strings.Builder
	for _, e := range entries {
		words := []string{cell(e.Time), e.Actor}
		if e.Via != "" {
			words = append(words, "(token "+e.Via+")")
		}
		words = append(words, string(e.Action), e.App, e.Subject)
		if e.Version > 0 {
			words = append(words, fmt.Sprintf("as version %d", e.Version))
		}
		if !e.Ends.IsZero() {
			words = append(words, "(temporary, until "+cell(e.Ends)+")")
		}
		text.WriteString(line(strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")))
		if e.Reason != "" {
			text.WriteString(": " + line(e.Reason))
		}
		for _, c := range e.Changes {
			text.WriteString("\n  " + changeText(c))
		}
		if e.MoreChanges > 0 {
			fmt.Fprintf(&text, "\n  and %d more, which `sluice diff --from %d --to %d` lists", e.MoreChanges, e.Version-1, e.Version)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// AppsText lists apps.
func AppsText(apps []record.AppStatus) string {
	return table("APP VERSION RULES PASS/S BLOCK/S STATE", apps, func(a record.AppStatus) []any {
		state := DeliveryText(a.Release.Delivery)
		if a.Archived {
			state = "archived"
		} else if a.Version == 0 {
			state = "no release yet"
		}
		return []any{a.Name, a.Version, a.Release.Rules, decimal(a.Rate.Pass), decimal(a.Rate.Block), state}
	})
}

// TrafficText gives a row to each step that had traffic, then the totals.
func TrafficText(t record.Traffic) string {
	var pass, block int64
	header := "TIME PASS BLOCK SHADOW ERRORS P50_MS P99_MS"
	if slices.ContainsFunc(t.Points, func(p record.Point) bool { return p.Found > 0 }) {
		header += " LIMIT_FOUND"
	}
	rows := table(header, t.Points, func(p record.Point) []any {
		pass, block = pass+p.Pass, block+p.Block
		row := []any{p.Time, p.Pass, p.Block, p.Shadow, p.Errors, decimal(p.P50), decimal(p.P99)}
		if p.Found > 0 {
			row = append(row, decimal(p.Found))
		}
		return row
	})
	return fmt.Sprintf("%s%d passed and %d blocked from %s to %s\n", rows, pass, block, cell(t.From), cell(t.To))
}

func decimal(f float64) string { return strconv.FormatFloat(f, 'f', 1, 64) }

// TokensText lists tokens.
func TokensText(tokens []record.Token) string {
	return table("ID NAME APP USER CREATED EXPIRES LAST_USED SCOPE", tokens, func(t record.Token) []any {
		scope := string(t.Scope)
		if t.SkipsApproval {
			scope += ", skips approval"
		}
		return []any{t.ID, t.Name, t.App, t.User, t.Created, expiryCell(t), timeCell(t.LastUsed), scope}
	})
}

// UsersText lists users.
func UsersText(users []record.User) string {
	return table("NAME ROLE APPS DISABLED SERVICE", users, func(u record.User) []any {
		var apps []string
		for _, app := range slices.Sorted(maps.Keys(u.Apps)) {
			apps = append(apps, app+"="+string(u.Apps[app]))
		}
		return []any{u.Name, u.Role, strings.Join(apps, ","), u.Disabled, u.Service}
	})
}
