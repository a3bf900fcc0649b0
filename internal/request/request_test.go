package request

import (
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"
)

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"/", "/a/../b", "//a/%2e%2e/;x/b%2Fc/", `/a\..\b`, "/a/.%2F./b", "/%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		var p, again Path
		if p.Read(raw, false) != nil || raw == "*" {
			return
		}
		if again.Read(p.Forward, false) != nil || again.Forward != p.Forward || again.Plain != p.Plain || again.Split != p.Split {
			t.Fatalf("%q: what is forwarded, %q, reads differently", raw, p.Forward)
		}
		for _, form := range []string{p.Plain, p.Split} {
			if TrimSlash(form) != path.Clean(form) {
				t.Fatalf("%q is matched as %q", raw, form)
			}
		}
		decoded, _ := url.PathUnescape(p.Forward)
		if !strings.ContainsAny(decoded, `;\`) && TrimSlash(p.Split) != path.Clean("/"+decoded) {
			t.Fatalf("%q is matched as %q, but an upstream may read %q", raw, p.Split, path.Clean(decoded))
		}
	})
}

func TestClientAddress(t *testing.T) {
	proxies, err := ParseProxies([]string{"10.0.0.0/8", " ::1", ""})
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range [][3]string{
		{"192.0.2.1", "198.51.100.1", "192.0.2.1"},
		{"10.0.0.1", "", "10.0.0.1"},
		{"::ffff:10.0.0.1", "203.0.113.9, 198.51.100.1, 10.0.0.2", "198.51.100.1"},
		{"::1", "203.0.113.9\n198.51.100.1:4711,\n10.0.0.2", "198.51.100.1"},
		{"10.0.0.1", "[2001:db8::1]:443", "2001:db8::1"},
		{"10.0.0.1", "2001:db8::1", "2001:db8::1"},
		{"10.0.0.1", "203.0.113.9, unknown, 10.0.0.2", "10.0.0.2"},
		{"10.0.0.1", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
	} {
		if got := proxies.Client(netip.MustParseAddr(tc[0]), strings.Split(tc[1], "\n")...); got.String() != tc[2] {
			t.Errorf("from %s for %q: %v, want %s", tc[0], tc[1], got, tc[2])
		}
	}
	if _, err := ParseProxies([]string{"10.0.0.0/33"}); err == nil || !strings.Contains(err.Error(), "10.0.0.0/33") {
		t.Errorf("a bad range: %v", err)
	}
}
