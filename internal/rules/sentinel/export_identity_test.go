package sentinel

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestAKeyOfATokenOrABodyIsNeverExported(t *testing.T) {
	for _, key := range []string{"jwt:sub", "body:user", "arg:0, jwt:sub"} {
		for _, gateway := range []bool{false, true} {
			_, err := ExportAll(setOf(t, rules.KindLimit, "resource: r, threshold: 5, key: ["+key+"]"), gateway)
			if !strings.Contains(fmt.Sprint(err), "neither verify a token nor read a body") {
				t.Errorf("%s: the error is %v", key, err)
			}
		}
	}
}
