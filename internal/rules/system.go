package rules

import "cmp"

// System sheds inbound traffic while the instance is past any bound that is set.
type System struct {
	Meta
	MaxCPU         *float64  `json:"maxCpu,omitempty"` // a fraction of the CPU that the instance may use
	MaxLoad        *float64  `json:"maxLoad,omitempty"`
	MaxQPS         *float64  `json:"maxQps,omitempty"`
	MaxConcurrency *int      `json:"maxConcurrency,omitempty"`
	MaxLatency     *Duration `json:"maxLatency,omitempty"`
	FairBy         []Key     `json:"fairBy,omitempty"` // each judged by itself
	Mode           Mode      `json:"mode,omitempty"`
}

// Kind implements Rule.
func (*System) Kind() Kind { return KindSystem }

func (s *System) inForce(Rule) any {
	filled := *s
	filled.Mode = cmp.Or(s.Mode, Enforce)
	return filled
}

var systemSpec = KindSpec{
	Noun: "system rule", Heading: "System rules", About: "Shed load before the host falls over.",
	Export: Written, Preview: onlyLimits,
	Form: []FormSection{{Fields: []Field{
		nameField,
		descField,
		{
			Path: "maxCpu", Export: Written, Preview: onlyLimits,
			Label: "CPU", Example: "0.8", Help: "A fraction of the CPU that the instance may use.",
		},
		{Path: "maxLoad", Export: Written, Preview: onlyLimits, Label: "Load average"},
		{Path: "maxQps", Export: Written, Preview: onlyLimits, Label: "Requests a second"},
		{Path: "maxConcurrency", Export: Written, Preview: onlyLimits, Label: "Requests at once"},
		{Path: "maxLatency", Export: Written, Preview: onlyLimits, Label: "Mean latency", Example: "200ms"},
		fairByField(onlyLimits),
		modeField,
	}}},
}
