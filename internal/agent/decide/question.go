package decide

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-gateway/sluice/internal/request"
)

// maxCost is that of a limit's own cost.
const maxCost = 1e9

// question is the body of a call to /check.
type question struct {
	Resource string `json:"resource"`
	Args     []text `json:"args"`
	Cost     whole  `json:"cost"`
	Origin   string `json:"origin"`
	Chain    string `json:"chain"`

	// The request that the code serves, if it has one.
	IP      string          `json:"ip"`
	Method  string          `json:"method"`
	Host    string          `json:"host"`
	Path    string          `json:"path"` // with any query
	Headers map[string]text `json:"headers"`
	Params  map[string]text `json:"params"`
	Body    string          `json:"body"`
}

// report is the body of a call to /done.
type report struct {
	Ticket string `json:"ticket"`
	Status whole  `json:"status"`
	Cost   *whole `json:"cost"`
}

// text is a string, or a number or a boolean as it was written. Null is empty.
type text string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *text) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	token, err := from.ReadToken()
	switch kind := token.Kind(); {
	case err != nil:
		return err
	case kind == '{' || kind == '[':
		return errors.New("must be a string, a number or a boolean")
	case kind == 'n':
		*t = ""
	default:
		*t = text(token.String())
	}
	return nil
}

// whole is a number from 0 to maxCost, which may be quoted or written as 5.0. Null is 0.
type whole int

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (w *whole) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	var written text
	err := written.UnmarshalJSONFrom(from)
	if err == nil && written == "" {
		return nil
	}
	n, err := strconv.ParseFloat(string(written), 64)
	if err != nil || n != math.Trunc(n) || n < 0 || n > maxCost {
		return fmt.Errorf("must be a whole number from 0 to %.0f", maxCost)
	}
	*w = whole(n)
	return nil
}

// A misspelt field would leave a limit without its key or its cost.
var strictly = json.JoinOptions(json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true))

// decode words its errors for the caller.
func decode(body []byte, into any) error {
	err := json.Unmarshal(body, into, strictly)
	if err == nil {
		return nil
	}
	wrong, isJSON := errors.AsType[*json.SemanticError](err)
	if !isJSON {
		return fmt.Errorf("the body is not valid JSON: %w", err)
	}
	field := strings.TrimPrefix(string(wrong.JSONPointer), "/")
	switch {
	case field == "":
		return errors.New("the body must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("%.80q is not a field of this call", field)
	case wrong.Err != nil:
		return fmt.Errorf("%.80q %w", field, wrong.Err)
	}
	return fmt.Errorf("%.80q has the wrong type", field)
}

// asked shows a question to the engine.
type asked struct {
	q      *question
	client netip.Addr
	id     string
	held   *request.Held // nil unless a rule has read the body
}

func (a *asked) read(q *question) error {
	a.q = q
	a.client = netip.Addr{}
	if q.IP != "" {
		a.client = request.ParseAddr(q.IP)
	}
	switch {
	case q.Resource == "":
		return errors.New(`"resource" is required: the name that rules know this work by`)
	case q.IP != "" && !a.client.IsValid():
		return fmt.Errorf(`"ip" must be one IP address, not %.80q`, q.IP)
	case q.Path != "" && q.Path[0] != '/':
		return errors.New(`"path" must start with /`)
	case q.Path != "" && q.Method == "":
		return errors.New(`"path" needs "method", which groups match too`)
	}
	q.Method = strings.ToUpper(q.Method)
	return nil
}

func (a *asked) Method() string     { return a.q.Method }
func (a *asked) Host() string       { return a.q.Host }
func (a *asked) Client() netip.Addr { return a.client }

// RequestID implements engine.Identified.
func (a *asked) RequestID() string { return a.id }

func (a *asked) Path() string {
	path, _, _ := strings.Cut(a.q.Path, "?")
	return path
}

func (a *asked) HeaderValues(wanted string, to *request.Values) {
	for name, value := range a.q.Headers {
		to.AddField(name, string(value), wanted)
	}
}

func (a *asked) QueryValues(name string, to *request.Values) { to.AddQuery(a.RawQuery(), name) }

// RawQuery implements request.Bodied.
func (a *asked) RawQuery() string {
	_, query, _ := strings.Cut(a.q.Path, "?")
	return query
}

// Body implements request.Bodied.
func (a *asked) Body(request.Wait) *request.Held {
	if a.held == nil && a.q.Body != "" {
		a.held = request.Hold(strings.NewReader(a.q.Body), int64(len(a.q.Body)))
	}
	return a.held
}

// decided drops what belongs to the exchange.
func (a *asked) decided() {
	if a.held != nil {
		a.held.Release()
	}
	a.held, a.id = nil, ""
}

func (a *asked) Param(name string) (string, bool) {
	value, given := a.q.Params[name]
	return string(value), given
}

func (a *asked) Arg(i int) (string, bool) {
	if i < 0 {
		i += len(a.q.Args)
	}
	if i < 0 || i >= len(a.q.Args) {
		return "", false
	}
	return string(a.q.Args[i]), true
}
