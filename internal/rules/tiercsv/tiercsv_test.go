package tiercsv

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

var known = []string{"pro", "team"}

func read(file string) string {
	rows, err := Read([]byte(file), known)
	if err != nil {
		return err.Error()
	}
	var pairs []string
	for _, row := range rows {
		pairs = append(pairs, fmt.Sprintf("%s=%s", row.Key, row.Tier))
	}
	return strings.Join(pairs, " ")
}

func TestFilesAsTheyAreSavedReadAlike(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("key\ttier\r\n007\tpro\r\n李\t\r\n")
	for name, file := range map[string]string{
		"clean":         "key,tier\n007,pro\n李,\n",
		"no header":     "007,pro\n李,",
		"Excel":         "\uFEFFsep=;\r\nCustomers;;\r\n;;\r\nKey;Name;Tier\r\n\"007\";Bond;pro\r\n李;Li;\r\n;;\r\n",
		"Unicode text":  wide,
		"old Mac":       "key,tier\r007,pro\r李,\r",
		"typed":         "Plan , Customer\n\n pro , \"007\"\n , 李\u00a0\n",
		"two exports":   "key,tier\n'007,pro\nkey,tier\n李,\n",
		"plan and tier": "plan,key,tier\nx,007,pro\ny,李,\n",
	} {
		if got := read(file); got != "007=pro 李=" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAFileThatCannotBeTrustedNamesTheCause(t *testing.T) {
	for file, want := range map[string]string{
		"\uFEFF\r\n":                   "the file is empty",
		"key,tier\na\x00,pro\n":        "line 2: there is a NUL",
		"who,level\nann,pro\n":         "needs the columns key and tier",
		"key,tier\n\xc0\xee,pro\n":     "not UTF-8",
		"key,tier\na,pro\nb\n":         "line 3: the row lacks",
		"key,tier\nshop,ann,pro\n":     "line 2: the row has more cells",
		"key,tier\n1.38E+12,pro\n":     "line 2: a spreadsheet has rounded",
		"key,tier\n\"ann,pro\nb,pro\n": "line 2: a quotation mark",
	} {
		if got := read(file); !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", file, got, want)
		}
	}
}

func TestGuardLeavesPlainKeysAlone(t *testing.T) {
	for text, want := range map[string]string{
		"ann": "ann", "1001": "1001", "192.0.2.1": "192.0.2.1", "'tis": "'tis",
		"=1+1": "'=1+1", "+8613800000000": "'+8613800000000", "007": "'007", "123456789012345678": "'123456789012345678", "3-4": "'3-4",
	} {
		if got := Guard(text); got != want {
			t.Errorf("Guard(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzAGuardedKeyComesBack(f *testing.F) {
	for _, key := range []string{"ann", "'=1", "''007", "@a", `a,"b"`, "1.5E+12", "key,tier\n\"a"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		_, _ = Read([]byte(key), known) // must not panic
		if key != strings.TrimSpace(key) || !utf8.ValidString(key) || strings.ContainsAny(key, "\x00\r") {
			return
		}
		var file bytes.Buffer
		if err := csv.NewWriter(&file).WriteAll([][]string{{"key", "tier"}, {Guard(key), "pro"}}); err != nil {
			t.Fatal(err)
		}
		if got := read(file.String()); got != key+"=pro" {
			t.Errorf("%q came back as %q", key, got)
		}
	})
}
