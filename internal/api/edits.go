package api

import (
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Edit is what every call that changes rules takes.
type Edit struct {
	Base   *int64 `json:"baseVersion,omitempty" doc:"The version that the edit was made from. The live version if absent."`
	Reason string `json:"reason" doc:"Needed unless dryRun is set."`
	DryRun bool   `json:"dryRun"`
	Digest string `json:"digest,omitempty" doc:"That of a dry run. If the diff is no longer the same, nothing is published."`
	record.Terms
	Override bool `json:"override,omitempty" doc:"An admin goes without approval. The channels of any alerts that cover the app are told."`
}

// Outcome is what an edit did or would do.
type Outcome struct {
	record.Outcome
	Findings []convert.Finding `json:"findings,omitempty" doc:"Of an edit that read another product's rules."`
}

// RulesEdit replaces all of an app's rules.
type RulesEdit struct {
	Edit
	Apply
	Rules RuleFile `json:"rules" jsonschema:"required" doc:"The rule file, or its YAML or JSON text."`
}

// Apply says how a whole rule set treats what others have changed.
type Apply struct {
	KeepTemporary bool `json:"keepTemporary,omitempty" doc:"Leave what temporary changes have set, where the file has the value from before."`
	// FromFile stands in for Edit.Base.
	FromFile  bool `json:"fromFile,omitempty" doc:"This is the app's rule file. With no baseVersion, changes made outside it stop the call."`
	Overwrite bool `json:"overwrite,omitempty" doc:"With fromFile, undo what was changed outside the file since the last such call."`
}

// RollbackEdit restores a release, or one rule of it.
type RollbackEdit struct {
	Edit
	To   int64  `json:"to" jsonschema:"required"`
	Rule string `json:"rule,omitempty"`
}

// ImportEdit lays another product's rules over the app's.
type ImportEdit struct {
	Edit
	Import
}

// Import is a file that another product wrote, and how to read it.
type Import struct {
	Type     string    `json:"type" doc:"As for sluice import. None for a Nacos archive."`
	FileName string    `json:"fileName,omitempty"`
	Content  string    `json:"content,omitempty"`
	Bytes    []byte    `json:"contentBase64,omitempty" doc:"In place of content: an archive, or text that is not UTF-8."`
	DataID   string    `json:"dataId,omitempty" doc:"To read from Nacos, in place of content."`
	Group    string    `json:"group,omitempty" doc:"Of dataId; the console's if absent."`
	Desc     string    `json:"desc" doc:"Serves each rule that has none."`
	Literal  bool      `json:"literal"`
	Key      rules.Key `json:"key" doc:"What a hot parameter stands for."`
	FromApp  string    `json:"fromApp"`
	convert.Spring
}

// KeyEdit publishes a Treatment.
type KeyEdit struct {
	Edit
	Treatment
}

// Treatment is a threshold, a block or the end of one for one value of a limit's key.
type Treatment struct {
	Rule string `json:"rule" jsonschema:"required"`
	wire.KeyID
	Threshold *float64 `json:"threshold,omitempty"`
	Block     bool     `json:"block,omitempty" doc:"In place of threshold."`
	Unblock   bool     `json:"unblock,omitempty" doc:"Take the key out of the lists that deny it."`
}

// AdoptEdit brings rules in from Nacos.
type AdoptEdit struct {
	Edit
	Adoption
}

// Adoption says how to read rules from Nacos. They already run, so they are read as Sentinel reads them unless Meant is set.
type Adoption struct {
	Desc  string    `json:"desc" doc:"Serves each rule that has none."`
	Meant bool      `json:"meant" doc:"Take what was meant, not what runs today."`
	Key   rules.Key `json:"key,omitempty" doc:"What a hot parameter stands for."`
}

// Options returns the same for the converter.
func (a Adoption) Options() convert.Options {
	return convert.Options{Desc: a.Desc, Literal: !a.Meant, Key: a.Key}
}

// BindEdit binds an app to Sentinel, and adopts what its new data IDs hold.
type BindEdit struct {
	Edit
	Adoption
	record.Binding
}

// OfDrift names an edit that was made in Nacos.
type OfDrift struct {
	App string `path:"app"`
	ID  string `path:"id"`
}
