package ui

import (
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// A widget is how a field of a rule is typed.
type widget int

const (
	line     widget = iota
	verbatim        // a line in which spaces count
	prose           // text over several lines
	choice          // one of Choices; the first is the default
	checkbox
	commas  // a list on one line
	lines   // a list, an entry to a line
	pairs   // a map, as rows of a name and a value; the example is "name: value"
	filters // a map of rules.Filter, as rows of a name, a test and a value
	hidden
)

// Field is one field of a rule's form.
type Field struct {
	Path    string // in the rule file, dotted
	widget  widget
	label   string
	help    string
	example string
	choices []string
	// when is "field=a,b": the field shows only while another has one of those values.
	when string
}

// A section of a form is open if it has no title, or holds anything.
type section struct {
	title  string
	fields []Field
}

// RuleFields lists every field of a kind of rule.
func RuleFields(kind rules.Kind) (all []Field) {
	for _, s := range sections[kind] {
		all = append(all, s.fields...)
	}
	return all
}

var (
	metaFields = []Field{
		{Path: "name", label: "Name"},
		{Path: "desc", widget: prose, label: "Why it exists", help: "Whoever is on call reads this before they touch the rule."},
	}
	resourceFields = []Field{
		{Path: "resource", label: "Resource", help: "A route, a group, a name used in code, or * for all traffic together."},
	}
	regexField = Field{Path: "regex", widget: checkbox, label: "The resource is a regular expression", help: "Each resource that matches is counted apart."}
	modeField  = Field{Path: "mode", widget: choice, label: "Mode", choices: []string{"enforce", "shadow", "off"}, help: "Shadow counts what it would refuse, and refuses nothing."}
	keyHelp    = "ip, host, path, origin, header:NAME, query:NAME, cookie:NAME, param:NAME or arg:0. Several, with commas between, combine."
	pathFields = []Field{
		{Path: "match.paths", widget: lines, label: "Paths", example: "/api/order/**", help: "One pattern to a line: * within a segment, ** for any depth, {id} for a path variable."},
		{Path: "match.methods", widget: commas, label: "Methods", example: "GET, POST", help: "Leave empty for all."},
	}
	matchSection = section{title: "More to match", fields: []Field{
		{Path: "match.regex", widget: lines, label: "Paths by regular expression"},
		{Path: "match.hosts", widget: commas, label: "Hosts", example: "shop.example, *.shop.example"},
		{Path: "match.headers", widget: filters, label: "Headers", example: "X-Env: canary"},
		{Path: "match.query", widget: filters, label: "Query", example: "channel: app"},
	}}
	rated = "algorithm=sliding-window,fixed-window,token-bucket,leaky-bucket"
)

func answerFields(path string) []Field {
	return []Field{
		{Path: path + ".status", label: "Status"},
		{Path: path + ".contentType", label: "Content type", example: "application/json"},
		{Path: path + ".body", widget: prose, label: "Body"},
		{Path: path + ".redirect", label: "Redirect to", example: "https://shop.example/queue"},
		{Path: path + ".headers", widget: pairs, label: "Headers", example: "Cache-Control: no-store"},
	}
}

func headerFields(path string) []Field {
	return []Field{
		{Path: path + ".set", widget: pairs, label: "Set", example: "X-Env: prod"},
		{Path: path + ".add", widget: pairs, label: "Add"},
		{Path: path + ".remove", widget: commas, label: "Remove"},
	}
}

var sections = map[rules.Kind][]section{
	rules.KindRoute: {
		{fields: slices.Concat(metaFields, pathFields, []Field{
			{Path: "upstreams", widget: lines, label: "Upstreams", example: "http://127.0.0.1:9001", help: "One to a line: http://, https://, h2c://, or lb://service to find it through Nacos."},
		})},
		matchSection,
		{title: "Change the path", fields: []Field{
			{Path: "stripPrefix", label: "Segments to strip", example: "1"},
			{Path: "prefixPath", label: "Prefix to add", example: "/v2"},
			{Path: "rewrite.regex", label: "Rewrite what matches", example: "^/old/(.*)"},
			{Path: "rewrite.to", label: "Rewrite to", example: "/new/$1"},
		}},
		{title: "Request headers", fields: append(headerFields("requestHeaders"), Field{Path: "preserveHost", widget: checkbox, label: "Keep the caller's Host header"})},
		{title: "Response headers", fields: headerFields("responseHeaders")},
		{title: "Browsers (CORS)", fields: []Field{
			{
				Path: "cors.origins", widget: lines, label: "Origins that may call", example: "https://shop.example",
				help: "One to a line; * stands for any part of a host. The gateway then answers preflights itself.",
			},
			{Path: "cors.methods", widget: commas, label: "Methods", example: "GET, POST", help: "Leave empty for all."},
			{Path: "cors.headers", widget: commas, label: "Request headers", example: "Authorization", help: "Leave empty for all."},
			{Path: "cors.exposeHeaders", widget: commas, label: "Response headers that a page may read", example: "X-Request-Id"},
			{Path: "cors.credentials", widget: checkbox, label: "Allow cookies and other credentials"},
			{Path: "cors.maxAge", label: "Browsers remember a preflight for", example: "30m"},
		}},
		{title: "Timeouts and weights", fields: []Field{
			{Path: "connectTimeout", label: "Connect within", example: "3s"},
			{Path: "timeout", label: "Answer within", example: "30s", help: "Until the answer's header; a live stream is not cut."},
			{Path: "idleTimeout", label: "Longest silence in a stream", example: "5m"},
			{
				Path: "cancelOnHangUp", widget: checkbox, label: "Cancel the call when its caller hangs up",
				help: "Only for upstreams that then really stop. Otherwise the call keeps its place under the rules until it is answered.",
			},
			{Path: "weights", widget: pairs, label: "Weights", example: "http://127.0.0.1:9001: 3"},
		}},
	},
	rules.KindGroup: {
		{fields: slices.Concat(metaFields, pathFields, []Field{
			{Path: "priority", widget: choice, label: "Priority", choices: []string{"normal", "low", "high"}, help: "System rules shed the lowest first."},
		})},
		matchSection,
	},
	rules.KindLimit: {
		{fields: slices.Concat(metaFields, resourceFields, []Field{
			{Path: "algorithm", widget: choice, label: "Algorithm", choices: []string{"sliding-window", "fixed-window", "token-bucket", "leaky-bucket", "concurrency"}},
			{Path: "threshold", label: "Threshold", help: "Requests in each window or, for concurrency, at once. 0 refuses all."},
			{Path: "window", label: "Window", example: "1s", help: "Such as 500ms, 1m or 24h.", when: rated},
			{Path: "burst", label: "Burst", help: "The bucket's capacity; the threshold if empty.", when: "algorithm=token-bucket"},
			{Path: "maxWait", label: "Longest wait", example: "500ms", when: "algorithm=leaky-bucket"},
			{Path: "key", widget: commas, label: "Count each key apart", example: "header:X-User-Id", help: keyHelp},
			modeField,
		})},
		{title: "Keys and exceptions", fields: []Field{
			{Path: "exceptions", widget: pairs, label: "Exceptions", example: "vip-1: 500", help: "A key's value and its own threshold."},
			{Path: "missing", widget: choice, label: "A request without the key", choices: []string{"ip", "skip", "shared", "reject"}, help: "Count it by address, skip the rule, count all such together, or refuse it."},
			{Path: "keyFilter.exact", widget: verbatim, label: "Only the key that equals"},
			{Path: "keyFilter.prefix", widget: verbatim, label: "Only keys that start with"},
			{Path: "keyFilter.contains", widget: verbatim, label: "Only keys that contain"},
			{Path: "keyFilter.regex", widget: verbatim, label: "Only keys that match"},
		}},
		{title: "Across instances", fields: []Field{
			{Path: "scope", widget: choice, label: "Scope", choices: []string{"instance", "cluster"}, help: "Whether the threshold holds for each instance, or for all together."},
			{Path: "outage", widget: choice, label: "While Redis is away", choices: []string{"share", "open", "closed"}, help: "Each instance keeps its share, passes all, or refuses all.", when: "scope=cluster"},
			{Path: "outageThreshold", label: "Lower total while Redis is away", when: "scope=cluster"},
			{Path: "flowId", label: "Sentinel flowId", when: "scope=cluster"},
		}},
		{title: "Callers, cost and warm-up", fields: []Field{
			{Path: "origin", label: "Calling app", example: "default", help: "A name, default for all, or other for each that no limit here names."},
			{Path: "chain", label: "Only within calls that entered at"},
			{Path: "related", label: "Count another resource's traffic"},
			{Path: "cost", label: "Permits for each request", example: "1"},
			{Path: "warmUp", label: "Warm up over", example: "10s", when: rated},
			regexField,
			{Path: "apiGroup", widget: hidden},
		}},
		{title: "Custom refusal", fields: answerFields("refusal")},
	},
	rules.KindBreaker: {
		{fields: slices.Concat(metaFields, resourceFields, []Field{
			{Path: "strategy", widget: choice, label: "Opens on", choices: []string{"error-ratio", "slow-ratio", "error-count"}},
			{Path: "threshold", label: "Threshold", help: "A ratio from 0 to 1, or a number of errors."},
			{Path: "slowerThan", label: "A call is slow after", example: "500ms", when: "strategy=slow-ratio"},
			{Path: "window", label: "Window", example: "10s"},
			{Path: "minRequests", label: "Fewest calls to judge by", example: "5"},
			{Path: "openFor", label: "Stays open for", example: "10s"},
			{Path: "probeTimeout", label: "A probe fails after", example: "10s"},
			modeField, regexField,
		})},
		{title: "Fallback answer", fields: answerFields("fallback")},
	},
	rules.KindAccess: {
		{fields: slices.Concat(metaFields, resourceFields, []Field{
			{Path: "key", widget: commas, label: "Key", example: "ip", help: keyHelp},
			{Path: "allow", widget: lines, label: "Allow only", example: "192.0.2.0/24", help: "One value or network to a line. Fill in this list or the next."},
			{Path: "deny", widget: lines, label: "Deny"},
			modeField, regexField,
		})},
	},
	rules.KindSystem: {
		{fields: slices.Concat(metaFields, []Field{
			{Path: "maxCpu", label: "CPU", example: "0.8", help: "A fraction of the CPU that the instance may use."},
			{Path: "maxLoad", label: "Load average"},
			{Path: "maxQps", label: "Requests a second"},
			{Path: "maxConcurrency", label: "Requests at once"},
			{Path: "maxLatency", label: "Mean latency", example: "200ms"},
			modeField,
		})},
	},
}
