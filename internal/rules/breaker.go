package rules

import (
	"cmp"
	"time"
)

// Strategy says what opens a breaker.
type Strategy string

// The strategies.
const (
	SlowRatio  Strategy = "slow-ratio"
	ErrorRatio Strategy = "error-ratio"
	ErrorCount Strategy = "error-count"
)

// Breaker refuses calls to a resource for a while after too many went badly.
type Breaker struct {
	Meta
	Resource     string   `json:"resource"`
	Regex        bool     `json:"regex,omitempty"`
	Strategy     Strategy `json:"strategy"`
	Threshold    float64  `json:"threshold"`
	SlowerThan   Duration `json:"slowerThan,omitempty"`
	MinRequests  int      `json:"minRequests,omitempty"`
	Window       Duration `json:"window,omitempty"`
	OpenFor      Duration `json:"openFor,omitempty"`
	ProbeTimeout Duration `json:"probeTimeout,omitempty"`
	Fallback     Answer   `json:"fallback,omitzero"`
	Mode         Mode     `json:"mode,omitempty"`
}

// Kind implements Rule.
func (*Breaker) Kind() Kind { return KindBreaker }

// WithDefaults returns the breaker with the values in force filled in.
func (b Breaker) WithDefaults() Breaker {
	b.MinRequests = cmp.Or(b.MinRequests, 5)
	b.Window = cmp.Or(b.Window, Duration(10*time.Second))
	b.OpenFor = cmp.Or(b.OpenFor, Duration(10*time.Second))
	b.ProbeTimeout = cmp.Or(b.ProbeTimeout, Duration(10*time.Second))
	b.Mode = cmp.Or(b.Mode, Enforce)
	return b
}

func (b *Breaker) inForce(Rule) any { return b.WithDefaults() }

var breakerSpec = KindSpec{
	Noun: "breaker", Heading: "Breakers", About: "Give a failing or slow resource room to recover.",
	Export: Written, Preview: onlyLimits,
	Form: []FormSection{
		{Fields: []Field{
			nameField,
			descField,
			resourceField(onlyLimits),
			{Path: "strategy", Control: Select, Label: "Opens on", Choices: []Choice{
				choice(ErrorRatio, Written, onlyLimits),
				choice(SlowRatio, Written, onlyLimits),
				choice(ErrorCount, Written, onlyLimits),
			}},
			{
				Path: "threshold", Export: Written, Preview: onlyLimits,
				Label: "Threshold", Help: "A ratio from 0 to 1, or a number of errors.",
			},
			{
				Path: "slowerThan", Export: Written, Preview: onlyLimits,
				Label: "A call is slow after", Example: "500ms", When: "strategy=slow-ratio",
			},
			{Path: "window", Export: Written, Preview: onlyLimits, NeverZero: true, Label: "Window", Example: "10s"},
			{Path: "minRequests", Export: Written, Preview: onlyLimits, NeverZero: true, Label: "Fewest calls to judge by", Example: "5"},
			{Path: "openFor", Export: Written, Preview: onlyLimits, NeverZero: true, Label: "Stays open for", Example: "10s"},
			{
				Path: "probeTimeout", Export: Noted("Sentinel's probes never time out"), Preview: onlyLimits, NeverZero: true,
				Label: "A probe fails after", Example: "10s",
			},
			modeField,
			regexField(onlyLimits),
		}},
		{Title: "Fallback answer", Fields: answerFields("fallback")},
	},
}
