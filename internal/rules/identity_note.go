package rules

import (
	"encoding/json"
	"fmt"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A rule file has no history, but an instance that runs on one must count where those on releases do.
// So the identities go into a comment, which every other reader passes over.
const identityNote = "# For --rules and --fallback-rules, these renamed limits keep their counts under another name.\n# identities in %s: %s\n"

// Note returns the comment for a YAML file of the app's set, or "" if no limit was renamed.
func (ids Identities) Note(app string, set *Set) string {
	renamed := ids.ofLimits(set)
	if len(renamed) == 0 {
		return ""
	}
	text, _ := json.Marshal(renamed) // strings only
	return fmt.Sprintf(identityNote, app, text)
}

func (ids Identities) ofLimits(set *Set) Identities {
	renamed := Identities{}
	for _, l := range set.Limits {
		if id := ids[l.Name]; id != "" {
			renamed[l.Name] = id
		}
	}
	return renamed
}

// NotedIdentities reads the Note in the text that set came from. One about another app, with its own history, is left out.
func NotedIdentities(text []byte, app string, set *Set) (Identities, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	line := regexp.MustCompile(`(?m)# identities in ` + regexp.QuoteMeta(app) + `:(.*)$`).FindSubmatch(text)
	if line == nil {
		return Identities{}, nil
	}
	var noted Identities
	if err := json.Unmarshal(line[1], &noted); err != nil {
		return nil, fmt.Errorf("the comment that lists identities is damaged, so get the file again: %w", err)
	}
	noted = noted.ofLimits(set)
	owners := map[string]string{}
	for _, l := range set.Limits {
		id := noted.Of(l.Name)
		if other, taken := owners[id]; taken {
			return nil, fmt.Errorf("the comment that lists identities gives %q and %q the same counts, so get the file again", other, l.Name)
		}
		owners[id] = l.Name
	}
	return noted, nil
}
