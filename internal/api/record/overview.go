package record

import (
	"slices"
	"time"
)

// Overview is what needs attention now, in the apps that someone may view.
type Overview struct {
	Apps        int        `json:"apps"`
	Released    bool       `json:"-"`         // any of them
	Instances   int        `json:"instances"` // live ones
	Rate        Rate       `json:"perSecond"`
	Refusing    []Refusing `json:"refusing"` // the busiest first
	Failing     []Failing  `json:"failing"`  // the most errors first
	NeverServed []string   `json:"neverServed" doc:"Apps with rules that have never had an instance."`
	Troubles    []Trouble  `json:"troubles"`
	Firing      []Incident `json:"firing"`
	// FailingChannels is filled in for an admin of all apps.
	FailingChannels []Channel `json:"failingChannels"`
}

// Calm reports whether nothing needs attention.
func (o Overview) Calm() bool {
	return len(o.Firing)+len(o.Refusing)+len(o.Failing)+len(o.Troubles)+len(o.FailingChannels) == 0
}

// With returns the troubles of those conditions.
func (o Overview) With(conditions ...Condition) []Trouble {
	return slices.DeleteFunc(slices.Clone(o.Troubles), func(t Trouble) bool { return !slices.Contains(conditions, t.Condition) })
}

// Refusing is a rule that has refused requests in the last few seconds.
type Refusing struct {
	App       string  `json:"app"`
	Rule      string  `json:"rule,omitempty"`
	Resource  string  `json:"resource,omitempty" doc:"In place of a rule, which a Java instance does not name."`
	PerSecond float64 `json:"perSecond"`
}

// Failing is a resource of whose calls in the last 30 seconds too many have failed.
type Failing struct {
	App      string `json:"app"`
	Resource string `json:"resource"`
	Errors   int64  `json:"errors"`
	Calls    int64  `json:"calls"`
}

// Trouble is one thing that is not as it should be.
type Trouble struct {
	App       string    `json:"app"`
	Condition Condition `json:"condition"`
	Subject   string    `json:"subject" doc:"A rule, an instance, Nacos, a data ID or the app."`
	Detail    string    `json:"detail,omitempty"`
	Instances int       `json:"instances,omitempty"` // on which a rule is in this state
	Since     time.Time `json:"since,omitzero"`
}

// CanSomewhere reports whether the rights include role in any app.
func (r Rights) CanSomewhere(role Role) bool {
	for app := range r.Apps {
		if r.Can(role, app) {
			return true
		}
	}
	return r.Can(role, "")
}
