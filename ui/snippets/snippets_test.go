package snippets

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestTheGuideShowsTheSameLines(t *testing.T) {
	guide, err := os.ReadFile("../../docs/guides/decide.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, snippet := range For(nil) {
		if !strings.Contains(string(guide), "\n"+snippet.Text+"\n```") {
			t.Errorf("the guide should show for %s:\n%s", snippet.Proxy, snippet.Text)
		}
	}
}

func TestTheLinesFollowTheRules(t *testing.T) {
	set, err := rules.Parse([]byte(`limits: [{name: l, desc: d, resource: 'a"b', descriptor: [user], threshold: 1, refusal: {status: 402}}]`))
	if err != nil {
		t.Fatal(err)
	}
	wanted := map[string]string{"nginx": "return 402 ", "Envoy": `domain: "a\"b"`}
	for _, snippet := range For(set) {
		if !strings.Contains(snippet.Text, wanted[snippet.Proxy]) {
			t.Errorf("%s lacks %q", snippet.Proxy, wanted[snippet.Proxy])
		}
	}
}

func TestEnvoyFailsClosed(t *testing.T) {
	if !slices.ContainsFunc(For(nil), func(s Snippet) bool {
		return s.Proxy == "Envoy" && strings.Contains(s.Text, "\n    failure_mode_deny: true\n")
	}) {
		t.Error("Envoy's lines let requests pass when sluice decide does not answer")
	}
}
