package ui

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// AlertValues fills in an alert's form with a. It notes stored too, so that only what is changed gets saved.
func AlertValues(a, stored record.Alert) url.Values {
	values := url.Values{
		"opened": {jsonText(stored)},
		"name":   {a.Name}, "app": {a.App}, "condition": {string(a.Condition)}, "resource": {a.Resource}, "rule": {a.Rule},
		"threshold": {number(a.Threshold)}, "channels": a.Channels, "disabled": {strconv.FormatBool(a.Disabled)},
	}
	if a.Window != 0 {
		values.Set("window", a.Window.String())
	}
	if a.For != 0 {
		values.Set("for", a.For.String())
	}
	if a.MinRequests != 0 {
		values.Set("minRequests", itoa(a.MinRequests))
	}
	return values
}

// ValueText writes the value of an alert's field.
func ValueText(value any) string {
	if value == nil {
		return `""`
	}
	return jsonText(value)
}

func alertLink(id int64) string { return "/alerts/" + itoa(id) }

func channelLink(name string) string { return "/channels/" + url.PathEscape(name) }

func conditionName(ctx context.Context, c record.Condition) string {
	return map[record.Condition]string{
		record.BlockCount: t(ctx, "Too many refusals"), record.BlockRatio: t(ctx, "Too large a share refused"),
		record.ErrorRatio: t(ctx, "Too large a share failed"), record.Latency: t(ctx, "Calls are too slow"),
		record.NoInstance:  t(ctx, "No instance is connected"),
		record.BreakerOpen: t(ctx, "A breaker is open"), record.LimitDegraded: t(ctx, "A limit is degraded"),
		record.InstanceLost: t(ctx, "An instance is lost"), record.InstanceLagging: t(ctx, "An instance lags"),
		record.DeliveryFailing: t(ctx, "A delivery is failing"), record.RulesDrifted: t(ctx, "Rules were edited in Nacos"),
		record.RedisDiffers: t(ctx, "Instances use different Redis servers"),
		record.TokenRefused: t(ctx, "An instance's token is refused"), record.TokenExpiring: t(ctx, "A token expires soon"),
	}[c]
}

func alertSentence(ctx context.Context, a record.Alert) string {
	switch a.Condition {
	case record.BlockCount:
		return t(ctx, "Over %s refused in %s", number(a.Threshold), a.Window)
	case record.BlockRatio:
		return t(ctx, "Over %.4g%% refused in %s", 100*a.Threshold, a.Window)
	case record.ErrorRatio:
		return t(ctx, "Over %.4g%% failed in %s", 100*a.Threshold, a.Window)
	case record.Latency:
		return t(ctx, "p99 over %s ms in %s", number(a.Threshold), a.Window)
	default:
		return conditionName(ctx, a.Condition)
	}
}

func incidentSentence(ctx context.Context, i record.Incident) string {
	switch i.Condition {
	case record.BlockCount:
		return t(ctx, "%s refused in %s", number(i.Value), i.Window)
	case record.BlockRatio:
		return t(ctx, "%.3g%% refused in %s", 100*i.Value, i.Window)
	case record.ErrorRatio:
		return t(ctx, "%.3g%% failed in %s", 100*i.Value, i.Window)
	case record.Latency:
		return t(ctx, "p99 of %s ms in %s", amount(i.Value), i.Window)
	default:
		return conditionName(ctx, i.Condition)
	}
}

func firingApps(a record.Alert, firing []record.Incident) (apps []string) {
	for _, i := range firing {
		if i.AlertID == a.ID && !slices.Contains(apps, i.App) {
			apps = append(apps, i.App)
		}
	}
	return apps
}

// conditionLink is the page of an app that shows more of a condition.
func conditionLink(app string, c record.Condition) string {
	return AppLink(app, map[record.Condition]string{
		record.BreakerOpen: "instances", record.LimitDegraded: "instances", record.InstanceLost: "instances",
		record.InstanceLagging: "instances", record.DeliveryFailing: "history", record.RulesDrifted: "sentinel",
		record.NoInstance: "instances", record.RedisDiffers: "instances", record.TokenRefused: "instances",
		record.TokenExpiring: "instances",
	}[c])
}

func channelKindName(ctx context.Context, k record.ChannelKind) string {
	return cmp.Or(map[record.ChannelKind]string{
		record.Slack: "Slack", record.DingTalk: t(ctx, "DingTalk"), record.Feishu: t(ctx, "Feishu or Lark"), record.WeCom: t(ctx, "WeCom"),
		record.Alertmanager: "Alertmanager",
	}[k], "Webhook")
}

// alertDeed words an audit entry about an alert or a channel, and is "" for any other.
func alertDeed(ctx context.Context, e record.AuditEntry) string {
	switch e.Action {
	case record.AddAlert:
		return t(ctx, "added the alert %s", e.Subject)
	case record.ChangeAlert:
		return t(ctx, "changed the alert %s", e.Subject)
	case record.DeleteAlert:
		return t(ctx, "deleted the alert %s", e.Subject)
	case record.SilenceAlert:
		return t(ctx, "silenced the alert %s", e.Subject)
	case record.UnsilenceAlert:
		return t(ctx, "ended the silence of the alert %s", e.Subject)
	case record.AddChannel:
		return t(ctx, "added the channel %s", e.Subject)
	case record.ChangeChannel:
		return t(ctx, "changed the channel %s", e.Subject)
	case record.DeleteChannel:
		return t(ctx, "deleted the channel %s", e.Subject)
	case record.TestChannel:
		return t(ctx, "tested the channel %s", e.Subject)
	default:
		return ""
	}
}
