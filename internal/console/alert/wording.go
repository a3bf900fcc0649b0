package alert

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	// maxField bounds the bytes of a text that instances supply.
	maxField = 500
	// maxEventText and its links fit in one message of any chat.
	maxEventText = 1400
	maxReason    = 200
	chinese      = "zh"
)

// A phrase is one format in English and in Chinese.
type phrase struct{ en, zh string }

func (p phrase) in(language string, args ...any) string {
	if language == chinese {
		return fmt.Sprintf(p.zh, args...)
	}
	return fmt.Sprintf(p.en, args...)
}

// Each message holds "Sluice", which can serve as a bot's keyword.
var headings = map[record.EventType]phrase{
	record.Fired:     {"[Sluice] FIRING", "[Sluice] 告警"},
	record.Resolved:  {"[Sluice] RESOLVED", "[Sluice] 已恢复"},
	record.Withdrawn: {"[Sluice] WITHDRAWN", "[Sluice] 已撤销"},
	record.Noticed:   {"[Sluice] NOTICE", "[Sluice] 通知"},
	record.Tested:    {"[Sluice] TEST", "[Sluice] 测试"},
}

var (
	countPhrase    = phrase{"Refused in the last %[3]s: %.0[1]f (threshold %.0[2]f)", "最近 %[3]s 拒绝 %.0[1]f 次（阈值 %.0[2]f）"}
	ratioPhrase    = phrase{"Refused in the last %[3]s: %.3[1]g%% (threshold %.3[2]g%%)", "最近 %[3]s 拒绝率 %.3[1]g%%（阈值 %.3[2]g%%）"}
	errorsPhrase   = phrase{"Failed in the last %[3]s: %.3[1]g%% (threshold %.3[2]g%%)", "最近 %[3]s 错误率 %.3[1]g%%（阈值 %.3[2]g%%）"}
	latencyPhrase  = phrase{"p99 latency in the last %[3]s: %.1[1]f ms (threshold %[2]g ms)", "最近 %[3]s p99 延迟 %.1[1]f ms（阈值 %[2]g ms）"}
	unservedPhrase = phrase{"No instance is connected", "没有已连接的实例"}
	redisPhrase    = phrase{"Instances use different Redis servers", "实例使用了不同的 Redis 服务器"}
	troublePhrases = map[record.Condition]phrase{
		record.BreakerOpen:     {"Instances with the breaker open: %.0f", "%.0f 个实例已熔断"},
		record.LimitDegraded:   {"Instances with the limit degraded: %.0f", "%.0f 个实例的限流已降级"},
		record.InstanceLost:    {"Instances lost: %.0f", "%.0f 个实例失联"},
		record.TokenRefused:    {"Instances whose token was revoked or has expired: %.0f", "%.0f 个实例的令牌已被吊销或已过期"},
		record.TokenExpiring:   {"Tokens in use that expire soon: %.0f", "%.0f 个使用中的令牌即将过期"},
		record.InstanceLagging: {"Instances behind the live release: %.0f", "%.0f 个实例未运行当前版本"},
		record.DeliveryFailing: {"Failing deliveries of the live release: %.0f", "当前版本有 %.0f 处下发失败"},
		record.RulesDrifted:    {"Data IDs edited in Nacos, outside Sluice: %.0f", "%.0f 个 Data ID 在 Nacos 中被直接修改"},
	}
	resolvedPhrase  = phrase{"Cleared after %s", "持续 %s 后恢复"}
	withdrawnPhrase = phrase{"The alert was changed or removed, or the app archived", "告警已修改或删除，或应用已归档"}
	testPhrase      = phrase{"Sent by %s", "由 %s 发送"}
	changePhrase    = phrase{"Latest change: v%d by %s, %s before: %s", "最近一次变更：v%d，由 %s 在 %s 前发布：%s"}
	rollbackPhrase  = phrase{"Roll back to v%d: %s", "回滚到 v%d：%s"}
	withheldPhrase  = phrase{"The chat refused this message's text: see the console", "消息正文被聊天服务拒收，请到控制台查看"}
	caveatPhrases   = map[record.Caveat]phrase{
		record.LostForGood:   {"The lost instances have not come back, and are no longer watched", "失联的实例没有恢复，已不再跟踪"},
		record.NobodyReports: {"No instance of this app is reporting", "此应用没有实例在上报"},
		record.NoCalls:       {"No calls are being made, so nothing shows that it has recovered", "当前没有调用，无法判断是否已恢复"},
	}
)

// A chat that refuses a message for what it says is offered less each time.
const (
	inFull = iota
	withoutLinks
	headingOnly
)

// worded fills in an event's Text and links.
func (s *Service) worded(e record.Event, language string) record.Event {
	title, lines := []string{headings[e.Type].in(language), e.App}, []string{e.Text}
	if i := e.Incident; i != nil {
		title = append(title, i.Alert, i.Subject)
		switch e.Type {
		case record.Fired:
			lines = []string{findingText(*i, language), i.Detail, changeText(*i, language)}
		case record.Resolved:
			lines = []string{resolvedPhrase.in(language, rules.Duration(e.Time.Sub(i.Since).Round(time.Second)))}
		default:
			lines = nil
			if e.Caveat == "" {
				lines = []string{withdrawnPhrase.in(language)}
			}
		}
		lines = append(lines, caveatPhrases[e.Caveat].in(language))
	}
	e.Text = clip(joinFlat(title, " · ")+"\n"+joinFlat(lines, "\n"), maxEventText)
	if e.Link = s.consoleURL; e.Link != "" && e.App != "" {
		e.Link += "/apps/" + e.App
	}
	if e.Link != "" && e.Type == record.Fired && e.Incident.Change != nil && e.Incident.Change.Previous > 0 {
		e.Rollback = fmt.Sprintf("%s/rollback?to=%d", e.Link, e.Incident.Change.Previous)
	}
	return e
}

// chatWords is one message as a chat gets it.
func (s *Service) chatWords(m store.Message, language string) string {
	if m.Brevity >= headingOnly {
		title := []string{headings[m.Type].in(language), m.App}
		if m.Incident != nil {
			title = append(title, fmt.Sprintf("%s #%d", m.Incident.Condition, m.Incident.AlertID))
		}
		return joinFlat(title, " · ") + "\n" + withheldPhrase.in(language)
	}
	e := s.worded(m.Event, language)
	lines := []string{clip(defused.Replace(e.Text), maxEventText)}
	if m.Brevity < withoutLinks {
		lines = append(lines, e.Link)
		if e.Rollback != "" {
			lines = append(lines, rollbackPhrase.in(language, e.Incident.Change.Previous, e.Rollback))
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func changeText(i record.Incident, language string) string {
	c := i.Change
	if c == nil {
		return ""
	}
	before := rules.Duration(max(i.Since.Sub(c.Time), 0).Round(time.Second))
	return changePhrase.in(language, c.Version, c.Actor, before, clip(c.Reason, maxReason))
}

func findingText(i record.Incident, language string) string {
	switch i.Condition {
	case record.BlockCount:
		return countPhrase.in(language, i.Value, i.Threshold, i.Window)
	case record.BlockRatio:
		return ratioPhrase.in(language, 100*i.Value, 100*i.Threshold, i.Window)
	case record.ErrorRatio:
		return errorsPhrase.in(language, 100*i.Value, 100*i.Threshold, i.Window)
	case record.Latency:
		return latencyPhrase.in(language, i.Value, i.Threshold, i.Window)
	case record.NoInstance:
		return unservedPhrase.in(language)
	case record.RedisDiffers:
		return redisPhrase.in(language)
	default:
		return troublePhrases[i.Condition].in(language, i.Value)
	}
}

// joinFlat keeps each part to one line, so that none can pose as another message. It skips empty ones.
func joinFlat(parts []string, separator string) string {
	var kept []string
	for _, part := range parts {
		if words := strings.FieldsFunc(part, func(r rune) bool { return !unicode.IsPrint(r) }); len(words) > 0 {
			kept = append(kept, strings.Join(words, " "))
		}
	}
	return strings.Join(kept, separator)
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes-len("…")], "") + "…"
}
