package alert

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Merge applies to current what someone changed from base to mine, so that it undoes no edit made meanwhile.
// Clashes are those edits that it does replace, or to which it gives another meaning.
func Merge(base, mine, current record.Alert) (merged record.Alert, clashes []rules.Change) {
	was, all := fields(tidied(base)), fields(current)
	theirs, own := changes(was, all), changes(was, fields(tidied(mine)))
	for _, their := range theirs {
		clash := func(my rules.Change) bool {
			if my.Field == their.Field {
				return !reflect.DeepEqual(my.New, their.New)
			}
			pair := []string{my.Field, their.Field}
			return slices.Contains(pair, "condition") && slices.Contains(pair, "threshold") // the one is the unit of the other
		}
		if slices.ContainsFunc(own, clash) {
			clashes = append(clashes, their)
		}
	}
	for _, change := range own {
		all[change.Field] = change.New
	}
	encoded, _ := json.Marshal(all) // it was decoded from an alert
	_ = json.Unmarshal(encoded, &merged)
	merged.ID, merged.App, merged.Revision = current.ID, current.App, current.Revision
	return merged, clashes
}
