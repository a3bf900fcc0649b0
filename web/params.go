package web

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// params reads a query or form, and keeps the first error.
type params struct {
	url.Values
	err error
}

func (p *params) fail(name, format string, args ...any) {
	if p.err == nil {
		p.err = fault.Field(name, format, args...).WithKind(fault.Malformed)
	}
}

func (p *params) text(name string) string { return strings.TrimSpace(p.Get(name)) }

// number reads a whole number from least up.
func (p *params) number(name string, least, absent int64) int64 {
	text := p.text(name)
	if text == "" {
		return absent
	}
	n, err := strconv.ParseInt(text, 10, 53)
	if err != nil || n < least {
		p.fail(name, "%q is not a whole number from %d up", text, least)
	}
	return n
}

func (p *params) time(name string, absent time.Time) time.Time {
	text := p.text(name)
	if text == "" {
		return absent
	}
	// The + of a zone offset arrives as a space unless it was escaped.
	t, ok := record.ParseZonedTime(strings.ReplaceAll(text, " ", "+"))
	if !ok {
		p.fail(name, "%q is not an RFC 3339 time such as 2030-11-11T12:00:00Z", text)
	}
	return t
}

// series reads which of resource, rule and instance is given, or the total if none is.
func (p *params) series() record.Series {
	series := record.Series{Kind: record.TotalSeries}
	for _, kind := range []record.SeriesKind{record.ResourceSeries, record.RuleSeries, record.InstanceSeries} {
		if name := p.Get(string(kind)); name != "" {
			if series.Name != "" {
				p.fail(string(kind), "give only one of resource, rule and instance")
			}
			series = record.Series{Kind: kind, Name: name}
		}
	}
	return series
}

func (p *params) auditFilter(maxChanges int) record.AuditFilter {
	return record.AuditFilter{
		App: p.text("app"), Rule: p.text("rule"), Actor: p.text("actor"), From: p.time("from", time.Time{}), To: p.time("to", time.Time{}),
		Before: p.number("before", 0, 0), Limit: p.limit(), MaxChanges: maxChanges,
	}
}

const pageSize = 50

func (p *params) limit() int { return int(p.number("limit", 1, pageSize)) }
