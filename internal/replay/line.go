package replay

import (
	"errors"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
)

// Why a line cannot be played.
var (
	errFormat  = errors.New("it is neither a combined log line nor one of JSON")
	errJSON    = errors.New("it is not valid JSON")
	errClient  = errors.New("its client is not an IP address")
	errTime    = errors.New("its time is not like 11/Nov/2030:20:00:00 +0800, nor RFC 3339")
	errRequest = errors.New("its request has no method and path")
	errStatus  = errors.New("its status is not a number of three digits")
	errLong    = errors.New("it is longer than 256 KiB")
	errReturn  = errors.New("it holds a carriage return; lines must end in LF or CRLF")
	errLate    = errors.New("it is too far out of order")
)

// An entry is one logged request. Its strings are mostly parts of the line.
type entry struct {
	request.None
	at, latency int64 // in nanoseconds
	client      netip.Addr

	method, host, path, query string
	referer, agent            string

	size    int // of the line
	outcome engine.Outcome
	status  int
	exact   bool // its time is finer than a second
	lacks   lacks
}

func (e *entry) Method() string     { return e.method }
func (e *entry) Host() string       { return e.host }
func (e *entry) Path() string       { return e.path }
func (e *entry) Client() netip.Addr { return e.client }

// A parser reads lines of any format.
type parser struct {
	proxies request.Proxies

	stamp   string // neighbours mostly share theirs
	stampAt int64
}

func (p *parser) parse(line string) (e entry, err error) {
	if e.size = len(line); strings.HasPrefix(line, "{") {
		err = p.parseJSON(line, &e)
	} else {
		err = p.parseCombined(line, &e)
	}
	return e, err
}

func (p *parser) parseJSON(line string, e *entry) error {
	valid := gjson.Valid(line)
	switch {
	case !valid && strings.Contains(line, `\x`):
		return errEscape
	case !valid:
		return errJSON
	case strings.Contains(line, `"ms":`) && strings.Contains(line, `"client":`):
		return p.parseOwn(line, e)
	}
	return p.parseNginx(gjson.Parse(line).Map(), e)
}

// parseOwn reads a line of a Sluice gateway.
func (p *parser) parseOwn(line string, e *entry) (err error) {
	var stamp, client string
	e.exact, e.lacks = true, lacks{query: true, referer: true, agent: true}
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "time":
			stamp = value.Str
		case "client":
			client = value.Str
		case "method":
			e.method = value.Str
		case "host":
			e.host = value.Str
		case "path":
			e.path = value.Str
		case "status":
			e.status = int(value.Int())
			e.outcome = max(e.outcome, outcomeOf(e.status))
		case "ms":
			e.latency = latencyOf(value.Float(), time.Millisecond)
		case "rule":
			if value.Str != "" { // it was refused then, so nobody knows how it would have gone
				e.outcome = engine.Ignored
			}
		}
		return true
	})
	if e.method == "" || !strings.HasPrefix(e.path, "/") {
		return errRequest
	}
	if e.client, err = netip.ParseAddr(client); err != nil {
		return errClient
	}
	e.at, err = p.time(stamp)
	return err
}

// parseCombined reads [vhost] client ident user [time] "request" status bytes, and
// then as many as there are of "referer" "agent" "forwarded for".
func (p *parser) parseCombined(line string, e *entry) (err error) {
	head, rest, found := strings.Cut(line, `] "`)
	open := strings.LastIndexByte(head, '[')
	if !found || open < 0 {
		return errFormat
	}
	if e.at, err = p.time(head[open+1:]); err != nil {
		return err
	}
	first, others := field(head[:open])
	if e.client, err = netip.ParseAddr(first); err != nil {
		second, _ := field(others)
		if e.client, err = netip.ParseAddr(second); err != nil {
			return errClient
		}
		e.host = first
	}
	requestLine, rest := field(line[len(line)-len(rest)-1:])
	if err := e.readRequest(requestLine); err != nil {
		return err
	}
	status, rest := field(rest)
	if err := e.readStatus(status); err != nil {
		return err
	}
	e.lacks.latency = true
	_, rest = field(rest)
	e.referer, rest = field(rest)
	e.agent, rest = field(rest)
	if len(p.proxies) > 0 {
		forwardedFor, _ := field(rest)
		e.client = p.proxies.Client(e.client, forwardedFor)
	}
	return nil
}

func (e *entry) readStatus(text string) error {
	status, err := strconv.Atoi(text)
	if err != nil || len(text) != 3 || status < 0 {
		return errStatus
	}
	e.status = status
	e.outcome = outcomeOf(status)
	return nil
}

// latencyOf gives nanoseconds, from none to a day's.
func latencyOf(amount float64, unit time.Duration) int64 {
	if amount > 0 {
		return int64(min(amount*float64(unit), float64(24*time.Hour)))
	}
	return 0
}

func (e *entry) readRequest(requestLine string) error {
	method, target, _ := strings.Cut(requestLine, " ")
	if end := strings.LastIndex(target, " HTTP/"); end >= 0 {
		target = target[:end]
	}
	if _, absolute, found := strings.Cut(target, "://"); found && target[0] != '/' {
		host, path, _ := strings.Cut(absolute, "/")
		e.host, target = host, "/"+path
	}
	if method == "" || !strings.HasPrefix(target, "/") {
		return errRequest
	}
	e.method = method
	e.path, e.query, _ = strings.Cut(target, "?")
	return nil
}

// field cuts off a word or a quoted text. A log writes "-" for what is absent.
func field(text string) (value, rest string) {
	text, quoted := strings.CutPrefix(strings.TrimLeft(text, " "), `"`)
	if !quoted {
		value, rest, _ = strings.Cut(text, " ")
	} else if value, rest, _ = strings.Cut(text, `"`); strings.Contains(value, `\`) {
		value, rest = unescape(text)
	}
	if value == "-" {
		return "", rest
	}
	return value, rest
}

// unescape reads up to the closing quote. nginx writes \x22, and Apache \".
func unescape(text string) (value, rest string) {
	var plain []byte
	for text != "" && text[0] != '"' {
		if text[0] == '\\' {
			if char, wide, tail, err := strconv.UnquoteChar(text, '"'); err == nil && !wide {
				plain, text = append(plain, byte(char)), tail
				continue
			}
		}
		plain, text = append(plain, text[0]), text[1:]
	}
	return string(plain), strings.TrimPrefix(text, `"`)
}

// lastYear is well before nanoseconds overflow.
const lastYear = 2200

func (p *parser) time(stamp string) (int64, error) {
	if stamp != p.stamp || stamp == "" {
		layout := time.RFC3339
		if strings.Contains(stamp, "/") {
			layout = "2/Jan/2006:15:04:05 -0700"
		}
		t, err := time.Parse(layout, stamp)
		if err != nil || t.Unix() <= 0 || t.Year() > lastYear {
			return 0, errTime
		}
		p.stamp, p.stampAt = stamp, t.UnixNano()
	}
	return p.stampAt, nil
}

func outcomeOf(status int) engine.Outcome {
	switch {
	case status == engine.StatusHungUp || status == http.StatusTooManyRequests:
		return engine.Ignored
	case status >= http.StatusInternalServerError:
		return engine.Failure
	default:
		return engine.Success
	}
}
