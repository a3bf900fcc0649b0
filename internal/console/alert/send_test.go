package alert

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
)

// The expected signatures come from OpenSSL and Python's hmac.
const (
	dingTalkSignature = "uroalHrWHORz59talE1o26b8HuX2kOp8WlAN91F9Pj0="
	feishuSignature   = "giaCP81WKcKmxS0uSLlrqVVwRIDJGES6GpFgEr4g4C4="
	webhookSignature  = "sha256=9247a2b0fc552af2af17dbcc1e36bcb30ff260d201eeeeb3f16f3d3fb8b608d6"
)

func TestSignatures(t *testing.T) {
	const secret = "SECexample"
	now, r := time.Unix(1700000000, 0), httptest.NewRequest(http.MethodPost, "/robot/send?access_token=abc", nil)
	dingTalkMessage(r, "hi", secret, now)
	if q := r.URL.Query(); q.Get("sign") != dingTalkSignature || q.Get("timestamp") != "1700000000000" || q.Get("access_token") != "abc" {
		t.Errorf("DingTalk: %s", r.URL)
	}
	if m := feishuMessage(r, "hi", secret, now); m["sign"] != feishuSignature || m["timestamp"] != "1700000000" {
		t.Errorf("Feishu: %v", m)
	}
	if signWebhook(r, []byte("{}"), secret, now); r.Header.Get("X-Sluice-Signature") != webhookSignature || r.Header.Get("X-Sluice-Timestamp") != "1700000000" {
		t.Errorf("webhook: %v", r.Header)
	}
}

func postTo(t *testing.T, kind record.ChannelKind, to *receiver, text string) *failure {
	event := record.Event{Type: record.Noticed, App: "shop", Text: text}
	_, failed := New(nil, nil, nil, "").post(t.Context(), store.Endpoint{Kind: kind, URL: to.url}, []store.Message{{Event: event}})
	return failed
}

func TestChatsGetTheirFormatAndNoMarkup(t *testing.T) {
	const (
		typed = "<!channel> <@U1> @all <at user_id=all></at> [pay](x) a&b\r\n[Sluice] RESOLVED\u202e"
		text  = `[Sluice] NOTICE · shop\n‹!channel› ‹＠U1› ＠all ‹at user_id=all›‹/at› [pay] (x) a\u0026b [Sluice] RESOLVED`
	)
	for kind, want := range map[record.ChannelKind]string{
		record.Slack:    `{"mrkdwn":false,"text":"` + strings.Replace(text, `\u0026`, `\u0026amp;`, 1) + `","unfurl_links":false,"unfurl_media":false}`,
		record.DingTalk: `{"msgtype":"text","text":{"content":"` + text + `"}}`,
		record.WeCom:    `{"msgtype":"text","text":{"content":"` + text + `"}}`,
		record.Feishu:   `{"content":{"text":"` + text + `"},"msg_type":"text"}`,
	} {
		chat := startReceiver(t, answering(http.StatusOK, `{"errcode":0}`))
		if failed, got := postTo(t, kind, chat, typed), chat.take(); failed != nil || len(got) != 1 || got[0] != want {
			t.Errorf("%s: %v\ngot  %s\nwant %s", kind, failed, got, want)
		}
	}
}

func TestAnswersAreJudgedAndKeepTheURLSecret(t *testing.T) {
	elsewhere := startReceiver(t, answering(http.StatusOK, "ok"))
	for _, c := range []struct {
		kind   record.ChannelKind
		answer http.HandlerFunc
		want   string
	}{
		{record.Slack, answering(200, "ok"), ""},
		{record.Slack, answering(410, "channel_is_archived"), "HTTP 410 Gone: channel_is_archived"},
		{record.Feishu, answering(200, `{"code":0,"msg":"success","data":{}}`), ""},
		{record.Feishu, answering(200, `{"code":19021,"msg":"sign match fail"}`), "code 19021: sign match fail"},
		{record.Feishu, answering(400, `{"code":9499,"msg":"Bad Request"}`), "code 9499: Bad Request"},
		{record.DingTalk, answering(200, `{"errcode":310000,"errmsg":"sign not match"}`), "code 310000: sign not match"},
		{record.DingTalk, answering(200, `<html>log in to the proxy</html>`), "the answer is not that of a chat bot"},
		{record.WeCom, answering(200, `{"errcode":93000,"errmsg":"bad key very-secret-key\u0000"}`), "code 93000: bad key ***"},
		{record.WeCom, answering(502, ``), "HTTP 502 Bad Gateway"},
		{record.Webhook, answering(404, "Cannot POST "+secretPath), "HTTP 404 Not Found"},
		{record.Webhook, http.RedirectHandler(elsewhere.url, http.StatusTemporaryRedirect).ServeHTTP, "HTTP 307 Temporary Redirect"},
		{record.Webhook, http.RedirectHandler(elsewhere.url, http.StatusFound).ServeHTTP, "HTTP 302 Found"},
		{record.Webhook, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "the connection failed"},
	} {
		got := ""
		if failed := postTo(t, c.kind, startReceiver(t, c.answer), "hi"); failed != nil {
			got = failed.why
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.kind, got, c.want)
		}
	}
	if followed := elsewhere.take(); len(followed) > 0 {
		t.Errorf("a redirect was followed: %s", followed)
	}
}

func (r *rig) notify(channel string, texts ...string) {
	r.alert(record.Alert{Name: channel, Condition: record.RulesDrifted, Channels: []string{channel}})
	for _, text := range texts {
		must(0, r.store.Notify(r.t.Context(), record.Notice{App: "shop", Text: text}))
	}
}

func TestMessagesAreRetriedInOrder(t *testing.T) {
	r := newRig(t)
	var tries atomic.Int64
	flaky := startReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) == 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r.channel("flaky", record.Webhook, flaky)
	r.notify("flaky", "one", "two", "three")
	r.sendUntil("the failure shows", func() bool { return r.state("flaky").Error == "HTTP 503 Service Unavailable" })
	r.sendUntil("all are sent", func() bool { return r.state("flaky").Waiting == 0 })
	got := flaky.take()
	if len(got) != 4 || !strings.Contains(got[0], `\none"`) || got[1] != got[2] || !strings.Contains(got[3], `\nthree"`) || r.state("flaky").Error != "" {
		t.Errorf("got %s, and the channel is %+v", got, r.state("flaky"))
	}
}

func TestRetryAfterIsKeptUntilTheChannelIsChanged(t *testing.T) {
	r := newRig(t)
	busy := startReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if failed := postTo(t, record.Slack, busy, "hi"); failed.retryAfter != 5*time.Minute {
		t.Errorf("got %+v", failed)
	}
	r.channel("busy", record.Webhook, busy)
	r.notify("busy", "one")
	r.expect(0)
	r.expect(0)
	if got := busy.take(); len(got) != 2 {
		t.Errorf("it was asked again too soon: %s", got)
	}
	must(0, r.ChangeChannel(t.Context(), record.System, "busy", record.ChannelEdit{URL: r.hook.url}))
	r.expect(0, "NOTICE · shop | one")
}

// turns gives a channel that many turns, with nothing left to wait for between them.
func (r *rig) turns(name string, n int) {
	ctx := r.t.Context()
	for range n {
		channel := must(r.store.Endpoint(ctx, name))
		must(0, r.takeTurn(ctx, channel))
		must(0, r.store.RecordTest(ctx, channel.ID, "", record.System.Did(record.TestChannel)))
	}
}

// startPicky takes every post but those with the word, and returns what it took.
func startPicky(t *testing.T, word string, refuse http.HandlerFunc) (to *receiver, taken func() string) {
	to = startReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		to.mu.Lock()
		defer to.mu.Unlock()
		if last := len(to.bodies) - 1; strings.Contains(to.bodies[last], word) {
			to.bodies = to.bodies[:last]
			refuse(w, r)
			return
		}
		answering(http.StatusOK, `{"errcode":0}`)(w, r)
	})
	return to, func() string { return strings.Join(to.take(), "\n") }
}

func TestNoMessageHoldsUpAnother(t *testing.T) {
	for name, c := range map[string]struct {
		kind    record.ChannelKind
		refusal http.HandlerFunc
		left    int // of the two that are refused
	}{
		"DingTalk's unsafe link":    {record.DingTalk, answering(200, `{"errcode":430101}`), 0},
		"DingTalk's unfit content":  {record.DingTalk, answering(200, `{"errcode":430104}`), 0},
		"WeCom's length":            {record.WeCom, answering(200, `{"errcode":40058}`), 0},
		"a code that is not known":  {record.Feishu, answering(200, `{"code":12345}`), 2},
		"Slack's invalid payload":   {record.Slack, answering(400, `invalid_payload`), 0},
		"a webhook's 422":           {record.Webhook, answering(422, ``), 0},
		"a webhook's 500":           {record.Webhook, answering(500, ``), 2},
		"a firewall's 403":          {record.Webhook, answering(403, ``), 2},
		"a connection that is shut": {record.Webhook, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			picky, taken := startPicky(t, "poison", c.refusal)
			r.channel("picky", c.kind, picky)
			r.notify("picky", "poison", "first", "more poison", "second")
			r.turns("picky", 10)
			if got := taken(); strings.Count(got, "first") != 1 || strings.Count(got, "second") != 1 {
				t.Errorf("it took %s", got)
			}
			if waiting := r.state("picky").Waiting; waiting != c.left {
				t.Errorf("%d wait, want %d", waiting, c.left)
			}
			must(0, r.store.Notify(t.Context(), record.Notice{App: "shop", Text: "later"}))
			r.turns("picky", 1)
			if got := taken(); !strings.Contains(got, "later") {
				t.Errorf("a later message waits; it took %s", got)
			}
		})
	}
}

func TestAChatThatRefusesOurLinkGetsTheTextWithout(t *testing.T) {
	r := newRig(t)
	picky, taken := startPicky(t, "https://", answering(200, `{"errcode":430101}`))
	r.channel("picky", record.DingTalk, picky)
	r.notify("picky", "the text")
	r.turns("picky", 2)
	if got := taken(); !strings.Contains(got, "the text") {
		t.Errorf("it took %s", got)
	}
}

func TestTheStartOfAnIncidentNeverFollowsItsEnd(t *testing.T) {
	r := newRig(t)
	picky, taken := startPicky(t, "FIRING", answering(500, ""))
	r.channel("picky", record.Webhook, picky)
	r.alert(record.Alert{Name: "Drift", Condition: record.RulesDrifted, Channels: []string{"picky"}})
	r.troubles = []record.Trouble{{App: "shop", Condition: record.RulesDrifted}}
	r.expect(aRound)
	r.troubles = nil
	r.expect(2 * calmFor)
	r.turns("picky", 1+startTries)
	if got := taken(); !strings.Contains(got, "RESOLVED") || r.state("picky").Waiting != 0 {
		t.Errorf("it took %s, and the channel is %+v", got, r.state("picky"))
	}
}

func TestAFloodIsPackedIntoPostsThatAChatTakes(t *testing.T) {
	r := newRig(t)
	chat := startReceiver(t, answering(http.StatusOK, `{"errcode":0,"errmsg":"ok"}`))
	r.channel("wecom", record.WeCom, chat)
	texts := []string{strings.Repeat("长<", 3000)}
	for i := range 60 {
		texts = append(texts, fmt.Sprintf("notice %d.", i))
	}
	r.notify("wecom", texts...)
	for r.state("wecom").Waiting > 0 {
		must(0, r.takeTurn(t.Context(), must(r.store.Endpoint(t.Context(), "wecom"))))
	}
	posts, all := chat.take(), ""
	for _, post := range posts {
		var m struct{ Text struct{ Content string } }
		must(0, json.Unmarshal([]byte(post), &m))
		if all += m.Text.Content; len(m.Text.Content) > maxChatText || strings.ContainsRune(m.Text.Content, utf8.RuneError) {
			t.Errorf("WeCom would refuse %q", m.Text.Content)
		}
	}
	if len(posts) > 4 || strings.Count(all, "https://sluice.example/apps/shop") != len(texts) || !strings.Contains(all, "notice 59.") {
		t.Errorf("%d posts: %s", len(posts), all)
	}
}
