package client

import (
	"encoding/json"
	"strings"
	"testing"
)

const salePlan = `name: 双十一
reason: Ten times the buyers
start: 2030-11-11T00:00:00+08:00
expiresIn: 1d
guard: {maxErrors: 5%}
apps:
  - app: shop
    changes:
      - {rule: total, set: {threshold: 9000, burst: null}}
  - {app: pay, shadow: true}
`

func TestAPlanFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const want = `{"name":"双十一","reason":"Ten times the buyers","start":"2030-11-11T00:00:00+08:00","expiresIn":"24h",` +
		`"guard":{"within":"5m","maxErrors":0.05},` +
		`"apps":[{"app":"shop","changes":[{"rule":"total","set":{"burst":null,"threshold":9000}}]},{"app":"pay","shadow":true}]}`
	typed := strings.NewReplacer("T00:00:00+", " 00:00 +", "expiresIn", "expires_in", "9000", `"9000"`, "5%", "0.05", "name", "Name")
	for _, file := range []string{
		salePlan, "\ufeff" + strings.ReplaceAll(salePlan, "\n", "\r\n\r\n"), typed.Replace(salePlan), want,
		strings.Replace(salePlan, "+08:00", "+0800", 1), strings.Replace(salePlan, "T00:00:00+08:00", " 00:00 +08", 1),
	} {
		draft, err := ParsePlan([]byte(file))
		if got, _ := json.Marshal(draft); err != nil || string(got) != want {
			t.Errorf("%s\ngave %s, %v", file, got, err)
		}
	}
}

func TestAPlanFileSaysWhereItIsWrong(t *testing.T) {
	for _, c := range [][3]string{
		{"+08:00", "", "line 3: start: write a time with its zone"},
		{"expiresIn", "expires", "line 4: expires: unknown field"},
		{"1d", "1", "line 4: expiresIn: must be a duration"},
		{"5%", "5", `line 5: maxErrors: "5" is not a share`},
		{"{threshold: 9000, burst: null}", "9000", "line 9: set: expected fields"},
		{"shadow: true", "app: b", "line 10: app: is given twice"},
	} {
		if _, err := ParsePlan([]byte(strings.Replace(salePlan, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s as %s: got %v, want %s", c[0], c[1], err, c[2])
		}
	}
}

func FuzzParsePlan(f *testing.F) {
	f.Add([]byte(salePlan))
	f.Fuzz(func(t *testing.T, file []byte) {
		if draft, err := ParsePlan(file); err == nil {
			if _, err := json.Marshal(draft.Apps); err != nil {
				t.Errorf("it read what cannot be sent: %v", err)
			}
		}
	})
}
