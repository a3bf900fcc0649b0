package engine

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// epoch is on a day's boundary, so fixed windows start with it.
const epoch = 20_000 * 24 * int64(time.Hour)

// parse reads a rule file in which every flow-style entry gets a desc.
func parse(t testing.TB, file string) *rules.Set {
	t.Helper()
	set, err := rules.Parse([]byte(strings.ReplaceAll(file, "{name:", "{desc: test, name:")))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// rig is an engine on a clock that the test moves.
type rig struct {
	*Engine
	t   testing.TB
	now int64
}

func newRig(t testing.TB, file string) *rig {
	t.Helper()
	r := &rig{New(), t, epoch}
	r.apply(file)
	return r
}

func (r *rig) apply(file string) {
	r.t.Helper()
	if err := r.Apply(parse(r.t, file)); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) at(d time.Duration)    { r.now = epoch + int64(d) }
func (r *rig) sleep(d time.Duration) { r.now += int64(d) }

// begin enters and leaves the call open.
func (r *rig) begin(entry Entry) (*Call, Verdict) {
	c := new(Call)
	return c, *r.Enter(c, &entry, r.now)
}

func (r *rig) enter(entry Entry) Verdict {
	c, v := r.begin(entry)
	c.Finish(Success, r.now+int64(v.Wait))
	return v
}

// burst returns how many of n calls at once pass.
func (r *rig) burst(n int, entry Entry) (passed int) {
	for range n {
		if r.enter(entry).Refusal == nil {
			passed++
		}
	}
	return passed
}

func (r *rig) wantBurst(want int, entry Entry) {
	r.t.Helper()
	if got := r.burst(want+20, entry); got != want {
		r.t.Errorf("at %v, %d calls passed, want %d", time.Duration(r.now-epoch), got, want)
	}
}

func (r *rig) route(req request.Request) (*Call, Verdict) {
	c := new(Call)
	v := *r.Route(c, req, r.now)
	c.Finish(Success, r.now)
	return c, v
}

// refuser is the rule that refused, or "" for a pass.
func refuser(v Verdict) string {
	if v.Refusal == nil {
		return ""
	}
	return v.Refusal.Rule
}

var job = Entry{Resource: "job"}

type fakeRequest struct {
	request.None
	method, host, path string
	header             http.Header
	query              url.Values
	client             netip.Addr
	args               []string
}

func (r *fakeRequest) Method() string     { return r.method }
func (r *fakeRequest) Host() string       { return r.host }
func (r *fakeRequest) Path() string       { return r.path }
func (r *fakeRequest) Client() netip.Addr { return r.client }

func (r *fakeRequest) QueryValues(name string, to *request.Values) {
	to.AddQuery(r.query.Encode(), name)
}

func (r *fakeRequest) HeaderValues(name string, to *request.Values) {
	for sent, values := range r.header {
		for _, value := range values {
			to.AddField(sent, value, name)
		}
	}
}

func (r *fakeRequest) Arg(i int) (string, bool) {
	if i < 0 {
		i += len(r.args)
	}
	if i < 0 || i >= len(r.args) {
		return "", false
	}
	return r.args[i], true
}

func withArgs(args ...string) Entry { return Entry{Resource: "job", Request: &fakeRequest{args: args}} }

func from(addr string, args ...string) Entry {
	return Entry{Resource: "job", Request: &fakeRequest{client: netip.MustParseAddr(addr), args: args}}
}
