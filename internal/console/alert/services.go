package alert

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// A service is how one kind of channel is spoken to.
type service struct {
	takesSecret bool
	// rest is the pause after a message that keeps within the service's rate limit.
	rest time.Duration
	// chat gives the body that carries a text, signed if secret is not "". A webhook or an Alertmanager has none.
	chat func(r *http.Request, text, secret string, now time.Time) object
	// refusal reads an answer's body, and returns "" if the message was taken.
	refusal func(status int, body []byte) string
	// blames has the codes in an answer's body that say what was at fault.
	blames map[int]blame
}

var (
	// 430101 to 430104 are an unsafe link, text, picture or content; 410100 is too fast; the rest are a bot or group that is gone.
	dingTalkBlames = map[int]blame{
		430101: onContent, 430102: onContent, 430103: onContent, 430104: onContent,
		410100: onChannel, 400013: onChannel, 400101: onChannel, 400102: onChannel, 400106: onChannel,
	}
	// 40058 and 45002 are too long a text; 45009 is too fast, and 93000 a wrong URL.
	weComBlames = map[int]blame{40058: onContent, 45002: onContent, 45009: onChannel, 93000: onChannel}
	// 11232 is too fast; 19021 and 19022 are a wrong signature and address.
	feishuBlames = map[int]blame{11232: onChannel, 19021: onChannel, 19022: onChannel}

	statusBlames = map[int]blame{
		http.StatusBadRequest: onContent, http.StatusRequestEntityTooLarge: onContent, http.StatusUnprocessableEntity: onContent,
		http.StatusUnauthorized: onChannel, http.StatusNotFound: onChannel, http.StatusGone: onChannel, http.StatusTooManyRequests: onChannel,
	}
)

func (s service) blameFor(status int, body []byte) blame {
	if code := readVerdict(body).Code; code != nil && s.blames[*code] != unclear {
		return s.blames[*code]
	}
	return statusBlames[status]
}

type object = map[string]any

// maxChatText is the bytes that WeCom takes; the others take more.
const maxChatText = 2048

// DingTalk and WeCom take 20 messages a minute, Feishu 100, and Slack one a second.
var services = map[record.ChannelKind]service{
	record.Webhook:      {takesSecret: true, refusal: statusRefusal},
	record.Alertmanager: {takesSecret: true, refusal: statusRefusal},
	record.Slack:        {rest: time.Second, chat: slackMessage, refusal: slackRefusal},
	record.DingTalk:     {takesSecret: true, rest: 3500 * time.Millisecond, chat: dingTalkMessage, refusal: codeRefusal, blames: dingTalkBlames},
	record.Feishu:       {takesSecret: true, rest: time.Second, chat: feishuMessage, refusal: codeRefusal, blames: feishuBlames},
	record.WeCom:        {rest: 3500 * time.Millisecond, chat: textMessage, refusal: codeRefusal, blames: weComBlames},
}

// Even in plain text, chats act on <@user>, <!channel>, <at>, <a href>, [text](url) and
// @all. Only Slack has escapes, so look-alikes stand in.
var defused = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "](", "] (")

func mac(key, text string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return h.Sum(nil)
}

func signWebhook(r *http.Request, body []byte, secret string, now time.Time) {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	r.Header.Set("X-Sluice-Timestamp", timestamp)
	r.Header.Set("X-Sluice-Signature", "sha256="+hex.EncodeToString(mac(secret, timestamp+"."+string(body))))
}

func slackMessage(_ *http.Request, text, _ string, _ time.Time) object {
	return object{"text": strings.ReplaceAll(text, "&", "&amp;"), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}
}

func textMessage(_ *http.Request, text, _ string, _ time.Time) object {
	return object{"msgtype": "text", "text": object{"content": text}}
}

func dingTalkMessage(r *http.Request, text, secret string, now time.Time) object {
	if secret != "" {
		query, timestamp := r.URL.Query(), strconv.FormatInt(now.UnixMilli(), 10)
		query.Set("timestamp", timestamp)
		query.Set("sign", base64.StdEncoding.EncodeToString(mac(secret, timestamp+"\n"+secret)))
		r.URL.RawQuery = query.Encode()
	}
	return textMessage(r, text, secret, now)
}

func feishuMessage(_ *http.Request, text, secret string, now time.Time) object {
	message := object{"msg_type": "text", "content": object{"text": text}}
	if secret != "" {
		// Unlike DingTalk, Feishu makes this string the key, and signs nothing with it.
		timestamp := strconv.FormatInt(now.Unix(), 10)
		message["timestamp"], message["sign"] = timestamp, base64.StdEncoding.EncodeToString(mac(timestamp+"\n"+secret, ""))
	}
	return message
}

// statusRefusal leaves the body out: error pages tend to repeat the URL.
func statusRefusal(status int, _ []byte) string {
	if status/100 == 2 {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
}

var slackError = regexp.MustCompile(`^[a-z_]{1,60}$`)

func slackRefusal(status int, body []byte) string {
	refusal := statusRefusal(status, body)
	if refusal != "" && slackError.Match(body) {
		return refusal + ": " + string(body)
	}
	return refusal
}

// A verdict is the body of an answer from a service that sends 200 either way.
type verdict struct {
	Errcode, Code *int // DingTalk and WeCom; Feishu
	Errmsg, Msg   string
}

func readVerdict(body []byte) (v verdict) {
	_ = json.Unmarshal(body, &v) // then there is no code
	v.Code = cmp.Or(v.Code, v.Errcode)
	return v
}

func codeRefusal(status int, body []byte) string {
	verdict := readVerdict(body)
	switch {
	case verdict.Code != nil && *verdict.Code != 0:
		return fmt.Sprintf("code %d: %s", *verdict.Code, verdict.Errmsg+verdict.Msg)
	case verdict.Code == nil && status/100 == 2:
		return "the answer is not that of a chat bot"
	}
	return statusRefusal(status, body)
}

// shortestSecret keeps words of a path, such as "send", readable in an error.
const shortestSecret = 8

// redacted takes the secret and the longer parts of the URL out of what a service answered.
func redacted(text string, address *url.URL, secret string) string {
	parts := append(strings.Split(address.Path, "/"), address.Hostname())
	for _, values := range address.Query() {
		parts = append(parts, values...)
	}
	for _, part := range parts {
		if len(part) >= shortestSecret {
			text = strings.NewReplacer(part, hidden, url.QueryEscape(part), hidden).Replace(text)
		}
	}
	if secret != "" {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return clip(joinFlat([]string{text}, ""), maxField)
}
