package replay

import (
	"fmt"
	"strings"
	"testing"
)

func TestALimitCountsByTheLoggedStatus(t *testing.T) {
	const file = shopRoute + `limits: [{name: logins, desc: x, resource: shop, key: [ip], threshold: 2, window: 1m,
  countWhen: {status: [401]}, costFrom: "header:X-Cost", banFor: 30m}]`
	for _, format := range []string{
		`192.0.2.1 - - [11/Nov/2030:12:%s +0000] "POST /shop/a HTTP/1.1" %d 0`,
		`{"time":"2030-11-11T12:%sZ","client":"192.0.2.1","method":"POST","path":"/shop/a","status":%d}`,
	} {
		var log strings.Builder
		for _, line := range []struct {
			at     string
			status int
		}{{"00:01", 200}, {"00:02", 200}, {"00:03", 200}, {"00:04", 401}, {"00:05", 499}, {"20:00", 200}, {"31:00", 200}} {
			fmt.Fprintf(&log, format+"\n", line.at, line.status)
		}
		result := mustPlay(t, file, log.String())
		if result.Pass != 6 || result.Block != 1 || !strings.Contains(result.Notes.Error(), "no header:X-Cost") {
			t.Errorf("%d passed and %d did not; the notes are: %s", result.Pass, result.Block, result.Notes)
		}
	}
}
