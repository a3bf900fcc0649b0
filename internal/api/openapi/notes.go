package openapi

import (
	"reflect"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// renamed has the types whose schema has another name, as generated clients know it by that.
var renamed = map[reflect.Type]string{
	reflect.TypeFor[record.AppStatus]():      "App",
	reflect.TypeFor[record.App]():            "CreatedApp",
	reflect.TypeFor[record.SentinelStatus](): "Sentinel",
	reflect.TypeFor[record.DriftDiff]():      "Drift",
}

// choices has the values of each type that takes only some.
var choices = map[reflect.Type][]any{
	reflect.TypeFor[record.Role]():        words(record.Roles...),
	reflect.TypeFor[record.Condition]():   words(record.Conditions...),
	reflect.TypeFor[record.ChannelKind](): words(record.ChannelKinds...),
	reflect.TypeFor[record.Certainty]():   words(record.Recorded, record.Estimated, record.Unknown),
	reflect.TypeFor[record.Symptom]():     words(record.Slowness, record.Failures),
	reflect.TypeFor[record.Presence]():    words(record.Live, record.Lost, record.Stopped, record.TokenRevoked, record.TokenExpired),
	reflect.TypeFor[record.KeyState]():    words(record.KeyStates...),
	reflect.TypeFor[record.NacosState](): words(
		record.NacosOff, record.NacosPending, record.NacosFailing, record.NacosPublished, record.NacosSkipped),
	reflect.TypeFor[record.PlanState](): words(
		record.Drafted, record.Waiting, record.Scheduled, record.Running, record.Done, record.Ended,
		record.RolledBack, record.Breached, record.Cancelled, record.Rejected, record.Missed, record.Failed),
	reflect.TypeFor[wire.Effect](): words(
		wire.EffectCounts, wire.EffectAdmits, wire.EffectRefuses, wire.EffectCharges, wire.EffectOtherCaller, wire.EffectOtherKey),
}

func words[T ~string](values ...T) []any {
	all := make([]any, len(values))
	for i, value := range values {
		all[i] = value
	}
	return all
}

// notes describes what has no doc tag: a whole type, under "", and the fields of types that the API borrows from other formats.
var notes = map[reflect.Type]map[string]string{
	reflect.TypeFor[api.Error]():           {"": "RFC 9457."},
	reflect.TypeFor[api.RulesEdit]():       {"": "It needs baseVersion, which is 0 to create the app, unless fromFile is set."},
	reflect.TypeFor[record.Advice]():       {"": "Rates are requests a second, of all instances together."},
	reflect.TypeFor[record.Failing]():      {"": "A resource of whose calls in the last 30 seconds 5% or more have failed."},
	reflect.TypeFor[record.LatestChange](): {"": "The release that was live when an incident began."},
	reflect.TypeFor[record.Remark]():       {"": "A reason that Sluice itself gave, as sentences to translate."},
	reflect.TypeFor[record.RuleForecast](): {"": "Each changed rule is judged alone."},

	reflect.TypeFor[rules.Change](): {"Field": "Empty if the whole rule was added or removed."},
	reflect.TypeFor[rules.Amendment](): {
		"Rule":   "None for the app's settings.",
		"Add":    "The kind of a new rule, whose fields are in set.",
		"Set":    "Values by field, such as threshold or exceptions.vip; null takes one away.",
		"Before": "Puts a route ahead of this one.",
	},
	reflect.TypeFor[convert.Finding](): {"Today": "What Sentinel runs."},
	reflect.TypeFor[convert.Spring](): {
		"Profiles":    "Spring's active profiles.",
		"LBSchemes":   "Schemes to read as lb.",
		"DropFilters": "Filters that routes may be served without.",
	},
	reflect.TypeFor[wire.Status](): {"Error": "Why a newer release is not applied."},
	reflect.TypeFor[wire.KeyID](): {
		"Key":     "As exceptions and access lists take it; a secret is a hash.",
		"Missing": "The request lacked the key; key is then the client's address, or empty.",
	},
	reflect.TypeFor[wire.Explanation](): {
		"Preflight": "The gateway answers it with status, by the route's cors and under no rule.",
		"RefusedBy": "A rule that refuses the request whatever has been counted.",
	},
}
