package insight

import (
	"fmt"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestACombinedKeyIsPutBackIntoARequest(t *testing.T) {
	set, err := rules.Parse([]byte(`limits:
  - {name: combined, desc: d, resource: api, key: [header:X-User, query:item, origin, "arg:1"], threshold: 1}`))
	if err != nil {
		t.Fatal(err)
	}
	p, unknown := withKey(set, record.Probe{URL: "/buy"}, "combined", wire.KeyID{Key: `a\,b,x&y,cart,c\\`})
	const want = `/buy?item=x%26y map[X-Sluice-Origin:cart X-User:a,b] [ c\] []`
	if got := fmt.Sprint(p.URL, " ", p.Headers, p.Args, unknown); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
