package api

// PromoteEdit carries another app's rules into this one.
type PromoteEdit struct {
	Edit
	From      string              `json:"from" jsonschema:"required" doc:"The app to take the rules from, which the caller must be able to view."`
	Rule      string              `json:"rule,omitempty" doc:"Carry this rule alone."`
	Upstreams map[string][]string `json:"upstreams,omitempty" doc:"For each route that this app lacks, by its name."`
}
