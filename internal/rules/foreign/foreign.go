// Package foreign picks the importer for a file that another product wrote.
package foreign

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/envoy"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/internal/rules/spring"
)

// The types that are not Sentinel's.
const (
	Routes = "routes" // a Spring Cloud Gateway's file
	Envoy  = "envoy"  // envoyproxy/ratelimit's configuration
)

// File is something to import. Type may be "" for a Nacos archive, or if Name is a data ID.
type File struct {
	Type, Name string
	Data       []byte
}

// Import converts a file. The error is rules.Problems.
func Import(f File, opts convert.Options) (convert.Result, error) {
	typ := sentinel.Type(strings.ToLower(f.Type))
	switch typ {
	case Routes:
		return spring.Import(f.Data, opts)
	case Envoy:
		return envoy.Import(f.Data, opts)
	case "":
		if typ, _ = sentinel.TypeOf(filepath.Base(f.Name)); typ == "" && !sentinel.IsArchive(f.Data) {
			return convert.Result{}, rules.Problems{rules.Problem{Field: "type"}.Saying("name the type: the same JSON can be valid as several of Sentinel's types")}
		}
	}
	result, err := sentinel.Import(typ, f.Data, opts)
	if meant := typeByLook(f.Data); err != nil && meant != "" {
		// What Sentinel would make of it is of no help.
		return convert.Result{}, rules.Problems{rules.Problem{Field: "type"}.Saying("this file is not Sentinel's; import it with the type %s", meant)}
	}
	return result, err
}

var (
	springMarks = regexp.MustCompile(`(?m)^spring[:.]|"predicates"\s*:`)
	envoyMarks  = regexp.MustCompile(`(?m)^descriptors:`)
)

// typeByLook gives the type of a file that is plainly Spring's or Envoy's, and else "".
func typeByLook(data []byte) string {
	switch {
	case sentinel.IsArchive(data):
		return ""
	case springMarks.Match(data):
		return Routes
	case envoyMarks.Match(data):
		return Envoy
	}
	return ""
}
