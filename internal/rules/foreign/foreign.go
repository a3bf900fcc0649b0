// Package foreign picks the importer for a file that another product wrote.
package foreign

import (
	"path/filepath"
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
	return sentinel.Import(typ, f.Data, opts)
}
