package web

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestAnExportHasEveryEntryAndChangeThatTheCallerMayRead(t *testing.T) {
	w := startWalk(t)
	const limits, reason = maxAuditChanges + 200, "=1+1,\"双十一\"\nsale"
	file := "limits:\n"
	for i := range limits {
		file += fmt.Sprintf("- {name: l%d, desc: d, resource: r, threshold: 1}\n", i)
	}
	publish := func(file string) {
		set := must(rules.Parse([]byte(file)))
		must(w.Control.Publish(t.Context(), record.System, control.Edit{App: "shop", Base: control.Live, Reason: reason, Change: control.ReplaceAll(set)}))
	}
	publish(file)
	publish(strings.Replace(file, "desc: d", `desc: "@home"`, 1))
	for range control.MaxPage {
		w.issue(record.System, "shop")
	}
	export := func(caller level, query string) string {
		_, status, body := w.send("GET /api/v1/audit/export", right{query: query}, "Authorization: Bearer "+w.tokens[caller])
		if status != http.StatusOK {
			t.Fatalf("%s: %d %s", query, status, body)
		}
		return body
	}
	entries := func(caller level, query string) []record.AuditEntry {
		var page record.AuditPage
		must(0, json.Unmarshal([]byte(export(caller, "format=json&"+query)), &page))
		return page.Entries
	}

	all := entries(appViewer, "")
	if len(all) != control.MaxPage+5 || len(all[control.MaxPage+1].Changes) != limits || all[control.MaxPage+1].MoreChanges != 0 {
		t.Errorf("%d entries", len(all))
	}
	want := must(w.Insight.Audit(t.Context(), record.System, record.AuditFilter{Rule: "l0", Limit: 9, MaxChanges: 9})).Entries
	if got := entries(appViewer, "rule=l0"); len(got) != 2 || !reflect.DeepEqual(must(json.Marshal(got)), must(json.Marshal(want))) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if got := entries(appViewer, fmt.Sprint("before=", all[1].ID)); len(got) != len(all)-2 {
		t.Errorf("%d of %d entries are before the second", len(got), len(all))
	}
	if got := entries(anyUser, ""); len(got) != 0 {
		t.Errorf("someone with no role in the app got %d entries", len(got))
	}

	text, marked := strings.CutPrefix(export(appViewer, "app=shop"), "\uFEFF")
	rows := must(csv.NewReader(strings.NewReader(text)).ReadAll())
	if !marked || len(rows) != 1+control.MaxPage+1+limits+3 {
		t.Fatalf("%d rows, byte order mark: %t", len(rows), marked)
	}
	if got, want := rows[control.MaxPage+1][8:], []string{"'" + reason, "limit", "l0", "desc", "d", "'@home"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	_, status, body := w.send("GET /api/v1/audit/export", right{query: "app=shop"}, "Authorization: Bearer "+w.tokens[anyUser])
	if status != http.StatusForbidden {
		t.Errorf("another's app: %d %s", status, body)
	}
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for value, want := range map[string]string{
		`"per-user a=b"`: "per-user a=b", `"=A1"`: "'=A1", `" +1"`: "' +1", `"-1"`: "'-1", `"＝A1"`: "'＝A1", `"\t=A1"`: "'\t=A1",
		`"a;=A1"`: "a;'=A1", `"a\r\n@b"`: "a\r'\n@b", `-1`: "-1", `null`: "", `["a;=A1"]`: `["a;'=A1"]`,
	} {
		if got := valueCell(json.RawMessage(value)); got != want {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}
