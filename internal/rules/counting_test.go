package rules

import (
	"strings"
	"testing"
)

func parseLimitWith(fields string) (*Set, error) {
	return Parse([]byte("limits: [{name: l, desc: d, resource: '*', threshold: 5, " + fields + "}]"))
}

func TestWindowsAndCountingSayWhatIsWrong(t *testing.T) {
	for fields, want := range map[string]string{
		"window: month":                                     "needs algorithm fixed-window",
		"window: 30d, algorithm: fixed-window":              "or day, week or month, but is 720h",
		"window: monthly, algorithm: fixed-window":          "or day, week or month, not",
		"algorithm: fixed-window, timeZone: Asia/Beijing":   `"Asia/Beijing" is not a known time zone`,
		"algorithm: fixed-window, timeZone: Local":          "is not a known time zone",
		"timeZone: UTC":                                     "applies only to algorithm fixed-window",
		"countWhen: {status: [4010]}":                       "from 100 to 599",
		"countWhen: {status: 401}, algorithm: leaky-bucket": "applies only to algorithms",
		"costFrom: 'query:n'":                               "must name a header of the answer",
		"banFor: 15m":                                       "applies only to a limit with a key",
		"banFor: 31d, key: ip":                              "from 1s to 30d",
	} {
		_, err := parseLimitWith(fields)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", fields, err, want)
		}
	}
}

func TestLintOfCounting(t *testing.T) {
	for fields, want := range map[string]string{
		"key: ip, window: 1h, banFor: 1m":                     "shorter than the window",
		"key: ip, banFor: 1m, countWhen: {status: 401}":       "on each instance",
		"scope: cluster, flowId: 1, countWhen: {status: 401}": "never hears how a call ended",
	} {
		set, err := parseLimitWith(fields)
		if err != nil {
			t.Fatal(err)
		}
		if warnings := Lint(set); !strings.Contains(warnings.Error(), want) {
			t.Errorf("%s: %v, want %s", fields, warnings, want)
		}
	}
}
