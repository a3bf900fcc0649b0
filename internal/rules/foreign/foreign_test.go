package foreign

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

func TestAFileOfAnotherTypeIsNamed(t *testing.T) {
	for content, want := range map[string]string{
		"server: {port: 88}\nspring:\n  cloud: {}\n":                       "import it with the type routes",
		"spring.cloud.gateway.routes[0].id=orders\n":                       "import it with the type routes",
		`[{"id": "orders", "uri": "lb://orders", "predicates": []}]`:       "import it with the type routes",
		"domain: shop\ndescriptors:\n  - key: user\n":                      "import it with the type envoy",
		`[{"resource": "orders", "desc": "spring: the sale of the year"}]`: "count",
	} {
		_, err := Import(File{Type: "gw-flow", Data: []byte(content)}, convert.Options{Desc: "d"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}
