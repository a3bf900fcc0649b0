// Package ui draws the console's pages from plain data. Every page works as
// links and forms; htmx keeps parts of them fresh, and uPlot draws the charts.
package ui

//go:generate go tool templ generate

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui/locale"
)

// Viewer is who a page is drawn for.
type Viewer struct {
	record.Actor
	Theme    string // light, dark, or "" to follow the system
	Language locale.Language
	URL      *url.URL
}

type viewerKey struct{}

// For returns the context in which to render a page for v.
func For(ctx context.Context, v Viewer) context.Context {
	return context.WithValue(ctx, viewerKey{}, v)
}

func viewer(ctx context.Context) Viewer {
	v, _ := ctx.Value(viewerKey{}).(Viewer)
	return v
}

// t gives a message in the viewer's words.
func t(ctx context.Context, format string, args ...any) string {
	return fmt.Sprintf(word(ctx, format), args...)
}

// word is t for text that is no format.
func word(ctx context.Context, text string) string { return viewer(ctx).Language.Translate(text) }

// reasonText is a reason as a person typed it or, if Sluice gave it, in the viewer's language.
func reasonText(ctx context.Context, typed string, remark record.Remark) string {
	if len(remark) > 0 && viewer(ctx).Language == locale.Chinese {
		return remark.Chinese()
	}
	return typed
}

// plural is t with the message for one or for many. Both take n.
func plural(ctx context.Context, n int, one, many string) string {
	if n == 1 {
		return t(ctx, one, n)
	}
	return t(ctx, many, n)
}

// Link is a path with a query of names and values, less those whose value is "".
func Link(path string, pairs ...string) string { return withQuery(path, url.Values{}, pairs) }

// AppLink is Link to one of an app's pages; "" is its traffic.
func AppLink(app, page string, pairs ...string) string {
	return Link(strings.TrimSuffix("/apps/"+url.PathEscape(app)+"/"+page, "/"), pairs...)
}

// here is this page with some of its query changed.
func here(ctx context.Context, pairs ...string) string {
	u := viewer(ctx).URL
	return withQuery(u.EscapedPath(), u.Query(), pairs)
}

func asked(ctx context.Context, name string) string { return viewer(ctx).URL.Query().Get(name) }

func withQuery(path string, query url.Values, pairs []string) string {
	for i := 0; i < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func itoa[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// Form is what someone typed, and what is wrong with it.
type Form struct {
	url.Values
	Problems rules.Problems
}
