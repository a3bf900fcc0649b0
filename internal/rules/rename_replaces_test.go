package rules

import (
	"slices"
	"testing"
)

// The replaced limit has the name of its domain, which must stay as it is.
const replacing = `limits:
  - {name: edge, desc: d, resource: edge, descriptor: [user], threshold: 5}
  - {name: vip, desc: d, resource: edge, descriptor: [vip], threshold: 50, replaces: [edge]}
`

func TestReplacesFollowsARenameThatIsMergedWithAnotherEdit(t *testing.T) {
	base, err := Parse([]byte(replacing))
	if err != nil {
		t.Fatal(err)
	}
	added, err := Parse([]byte(replacing + "  - {name: staff, desc: d, resource: edge, descriptor: [staff], threshold: 9, replaces: [edge]}"))
	if err != nil {
		t.Fatal(err)
	}
	renames := map[string]string{"edge": "users"}
	renamed := Edited{base.renamed(renames), renames}
	for _, sides := range [][2]Edited{{renamed, {Set: added}}, {{Set: added}, renamed}} {
		merged, conflicts := Rebase(base, sides[0], sides[1])
		for _, name := range []string{"vip", "staff"} {
			l := merged.Set.Find(name).(*Limit)
			if !slices.Equal(l.Replaces, []string{"users"}) || l.Resource != "edge" || len(conflicts) > 0 {
				t.Errorf("%s on %q replaces %q; the conflicts are %q", name, l.Resource, l.Replaces, conflicts)
			}
		}
	}
	if was := base.Limits[1].Replaces; was[0] != "edge" {
		t.Errorf("the base has changed to %q", was)
	}
}
