package web

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// An exporter writes the audit in one format.
type exporter interface {
	insight.AuditSink
	end() error
}

func (s *Server) exportAudit(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	p, err := readParams[api.ExportParams](r)
	if err != nil {
		return err
	}
	file := &download{w: w, name: "audit", extension: cmp.Or(strings.ToLower(p.Format), "csv")}
	out := bufio.NewWriterSize(file, 64<<10)
	var sink exporter
	switch file.extension {
	case "csv":
		file.contentType, sink = "text/csv; charset=utf-8", newCSVExport(out)
	case "json":
		file.contentType, sink = "application/json", newJSONExport(out)
	default:
		return fault.Field("format", "the format must be csv or json").WithKind(fault.Malformed)
	}
	// An export may outlast a call's time limit; it ends when its reader leaves or stalls.
	err = s.Insight.ExportAudit(context.WithoutCancel(r.Context()), actor, p.Filter(), sink)
	if err == nil {
		err = sink.end()
	}
	if err != nil && file.started {
		slog.Warn("an export of the audit was cut short", "error", err)
		panic(http.ErrAbortHandler) // breaks the connection, so that half a file cannot pass for a whole one
	}
	return err
}

// A download sends its headers with its first bytes, so that an error before them is an ordinary answer.
type download struct {
	w                            http.ResponseWriter
	name, contentType, extension string
	started                      bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.started {
		d.started = true
		d.w.Header().Set("Content-Type", d.contentType)
		stamp := time.Now().UTC().Format("20060102-150405")
		d.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="sluice-%s-%s.%s"`, d.name, stamp, d.extension))
	}
	_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(callTimeout))
	return d.w.Write(p)
}

// jsonExport writes an AuditPage with one entry to a line.
type jsonExport struct {
	out                       *bufio.Writer // keeps its first error
	beforeEntry, beforeChange string
}

func newJSONExport(out *bufio.Writer) *jsonExport {
	_, _ = out.WriteString(`{"entries":[`)
	return &jsonExport{out: out, beforeEntry: "\n"}
}

func (j *jsonExport) Entry(e record.AuditEntry) error {
	head, err := json.Marshal(struct {
		record.AuditEntry
		Changes bool `json:"changes,omitempty"` // hides the entry's own, as they follow one by one
	}{AuditEntry: e})
	if err == nil {
		_, err = fmt.Fprintf(j.out, `%s%s,"changes":[`, j.beforeEntry, head[:len(head)-1])
	}
	j.beforeEntry, j.beforeChange = "]},\n", ""
	return err
}

func (j *jsonExport) Change(change json.RawMessage) error {
	_, err := fmt.Fprintf(j.out, "%s%s", j.beforeChange, change)
	j.beforeChange = ","
	return err
}

func (j *jsonExport) end() error {
	_, _ = j.out.WriteString(strings.TrimRight(j.beforeEntry, ",\n") + "\n]}\n")
	return j.out.Flush()
}

// csvExport writes a row for each change, and one for an entry that has none.
type csvExport struct {
	rows      *csv.Writer
	entry     []string
	unwritten bool
}

func newCSVExport(out *bufio.Writer) *csvExport {
	_, _ = out.WriteString("\uFEFF") // or Excel reads Chinese in another encoding
	c := &csvExport{rows: csv.NewWriter(out)}
	_ = c.rows.Write(strings.Fields("id time actor via action app version subject reason kind rule field old new"))
	return c
}

func (c *csvExport) Entry(e record.AuditEntry) error {
	err := c.endEntry()
	version := ""
	if e.Version > 0 {
		version = strconv.FormatInt(e.Version, 10)
	}
	c.entry, c.unwritten = []string{
		strconv.FormatInt(e.ID, 10), e.Time.UTC().Format(time.RFC3339Nano), inert(e.Actor), inert(e.Via), string(e.Action),
		inert(e.App), version, inert(e.Subject), inert(e.Reason),
	}, true
	return err
}

func (c *csvExport) Change(encoded json.RawMessage) error {
	var change struct {
		Kind, Rule, Field string
		Old, New          json.RawMessage
	}
	if err := json.Unmarshal(encoded, &change); err != nil {
		return err
	}
	return c.row(change.Kind, inert(change.Rule), inert(change.Field), valueCell(change.Old), valueCell(change.New))
}

func (c *csvExport) row(change ...string) error {
	c.unwritten = false
	return c.rows.Write(slices.Concat(c.entry, change))
}

func (c *csvExport) endEntry() error {
	if !c.unwritten {
		return nil
	}
	return c.row("", "", "", "", "")
}

func (c *csvExport) end() error {
	err := c.endEntry()
	c.rows.Flush()
	return cmp.Or(err, c.rows.Error())
}

// valueCell gives a string as it is, null as nothing, and anything else as JSON.
func valueCell(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return inert(text)
	}
	if _, err := strconv.ParseFloat(string(value), 64); err == nil {
		return string(value)
	}
	return inert(string(value))
}

// formulaStart also looks after each character at which a spreadsheet that is set
// to other separators would start a cell.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\s\pZ"]*[=+\-@＝＋－＠])`)

// inert keeps a spreadsheet from running text as a formula.
func inert(text string) string {
	// The pattern is slow, and most text has no sign at all, or is one cell that starts as a word or as JSON.
	first, _ := utf8.DecodeRuneInString(text)
	startsHarmless := unicode.IsLetter(first) || first == '{'
	if startsHarmless && !strings.ContainsAny(text, ";\t\r\n") || !strings.ContainsAny(text, "=+-@＝＋－＠") {
		return text
	}
	return formulaStart.ReplaceAllString(text, "$1'$2")
}
