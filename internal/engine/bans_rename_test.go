package engine

import (
	"bytes"
	"strings"
	"testing"
	"time"
)

func TestBansFollowARenameInARuleFile(t *testing.T) {
	before := loginRule("banFor: 15m")
	after := strings.Replace(before, "logins", "failed-logins", 1)
	r := newRig(t, before)
	r.wantGuesses("ann", 5)
	r.TakeBans(r.UnsentBans(10), r.now)
	r.at(12 * time.Minute) // so only the ban is left
	var saved bytes.Buffer
	if err := r.Save(&saved, 0, time.Unix(0, r.now), r.now); err != nil {
		t.Fatal(err)
	}
	restarted, joiner := &rig{New(), t, r.now}, &rig{New(), t, r.now}
	if err := restarted.Restore(&saved, time.Unix(0, r.now), r.now); err != nil {
		t.Fatal(err)
	}
	r.apply(after)
	joiner.TakeBans(r.bans.toPost(), r.now)
	for _, instance := range []*rig{r, restarted, joiner} {
		instance.apply(after)
		instance.wantGuesses("ann", 0)
		instance.at(15 * time.Minute)
		instance.wantGuesses("ann", 5)
	}
}
