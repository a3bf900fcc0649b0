package tokenserver

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

const (
	paramHead = "00000001 02 0000000000000002 00000001 "
	everyTag  = paramHead + "00000009 00fffffffe 010000000100000000 0280 033ff8000000000000 043dcccccd 0440000000 05ff00 0601 0700000003e4b8ad"
)

func TestValuesReadAsJavaPrintsThem(t *testing.T) {
	var r request
	want := []string{"-2", "4294967296", "-128", "1.5", "0.1", "2.0", "-256", "true", "中"}
	if !r.parse(unhex(t, everyTag)) || !slices.Equal(r.values, want) {
		t.Errorf("got %q, want %q", r.values, want)
	}
}

var badPayloads = map[string]string{
	"an unknown kind":       "00000001 03 0000000000000001 00000001",
	"a short flow request":  "00000001 01 0000000000000001 0000",
	"no permits":            "00000001 01 0000000000000001 00000000 00",
	"negative permits":      "00000001 01 0000000000000001 ffffffff 00",
	"a namespace cut short": "00000001 00 00000004 6170",
	"no values":             paramHead + "00000000",
	"a negative count":      paramHead + "ffffffff 0601",
	"too few values":        paramHead + "7fffffff 0601",
	"an unknown tag":        paramHead + "00000001 08 00",
	"a negative length":     paramHead + "00000001 07 80000000",
}

func TestBadPayloadsAreRefused(t *testing.T) {
	for name, payload := range badPayloads {
		if r := new(request); r.parse(unhex(t, payload)) || r.xid != 1 {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func framed(payload []byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(payload))), payload...)
}

func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(framed(unhex(f, "00000000 00 00000001 61")), framed(unhex(f, everyTag)), unhex(f, "ffff")))
	for _, payload := range badPayloads {
		f.Add(framed(unhex(f, payload)))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		in := bufio.NewReaderSize(bytes.NewReader(stream), 2*maxFrame)
		var r request
		for {
			payload, err := readFrame(in)
			if err != nil {
				return
			}
			var ok bool
			if stream, ok = bytes.CutPrefix(stream, framed(payload)); !ok {
				t.Fatalf("%x is not the next frame of %x", payload, stream)
			}
			served := r.parse(payload)
			if kept := len(r.namespace) + len(strings.Join(r.values, "")); len(r.values) > len(payload) || kept > 40*len(payload) {
				t.Fatalf("%d bytes became %d values of %d bytes", len(payload), len(r.values), kept)
			}
			if served && r.kind != ping && (r.permits < 1 || (r.kind == param) != (len(r.values) > 0)) {
				t.Fatalf("served %+v", r)
			}
			if answer := (reply{}).appendTo(nil, &r); !bytes.Equal(answer, framed(answer[2:])) || !bytes.HasPrefix(answer[2:], payload[:minFrame]) {
				t.Fatalf("%x does not answer %x", answer, payload)
			}
		}
	})
}
