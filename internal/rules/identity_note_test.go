package rules

import (
	"maps"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestIdentitiesTravelInAComment(t *testing.T) {
	const file = "limits:\n- {name: new, desc: d, resource: pay, threshold: 1}\n"
	read := func(text, app string) (Identities, error) {
		set, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return NotedIdentities([]byte(text), app, set)
	}
	set, _ := Parse([]byte(file))
	note := Identities{"new": "old", "a-route": "other"}.Note("shop", set)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(note + file)
	for _, text := range []string{note + file, file + note, wide, "\uFEFF" + strings.ReplaceAll(note+file, "\n", "\r\n")} {
		if got, err := read(text, "shop"); err != nil || !maps.Equal(got, Identities{"new": "old"}) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	if got, err := read(note+file, "shop-staging"); err != nil || len(got) != 0 {
		t.Errorf("for another app: %v, %v", got, err)
	}
	for want, text := range map[string]string{
		"is damaged":      strings.Replace(note, "}", "", 1) + file,
		"the same counts": note + file + "- {name: old, desc: d, resource: pay, threshold: 2}\n",
	} {
		if _, err := read(text, "shop"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
