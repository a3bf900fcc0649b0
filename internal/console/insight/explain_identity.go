package insight

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Body implements request.Bodied.
func (r *probeRequest) Body(request.Wait) *request.Held {
	if r.body == "" {
		return nil
	}
	held := request.Hold(strings.NewReader(r.body), int64(len(r.body)))
	held.Release() // the probe has the same bytes anyway
	return held
}

// RawQuery implements request.Bodied.
func (r *probeRequest) RawQuery() string { return r.R.URL.RawQuery }

// setBody takes a body of no stated type for a form, as curl does. JSON is read whatever the type.
func (r *probeRequest) setBody(body string) {
	r.body = body
	if body != "" && r.R.Header.Get("Content-Type") == "" && !json.Valid([]byte(body)) {
		r.R.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
}

// meetsToken reports whether any rule that the request met reads a token.
func meetsToken(x record.Explanation) bool {
	named := x.Named()
	return slices.ContainsFunc(x.Rules, func(m wire.Meeting) bool { return rules.FromJWT.ReadBy(named[m.Rule]) })
}

// withField adds a field to a form.
func withField(form, name, value string) string {
	return strings.TrimPrefix(form+"&"+url.Values{name: {value}}.Encode(), "&")
}
