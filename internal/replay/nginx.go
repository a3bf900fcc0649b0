package replay

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Why a line of nginx's JSON cannot be played. Its keys are whatever log_format says, so these name the ones to use.
var (
	errNoClient  = errors.New(`it is JSON with no key for the client: log "remote_addr": "$remote_addr"`)
	errNoTime    = errors.New(`it is JSON with no key for the time: log "time_iso8601": "$time_iso8601", or time_local or msec`)
	errNoRequest = errors.New(`it is JSON with no key for the request: log "request": "$request", or request_method and request_uri`)
	errNoStatus  = errors.New(`it is JSON with no key for the status: log "status": "$status"`)
	errEscape    = errors.New(`it is not valid JSON, as it has an escape like \x22: add escape=json to nginx's log_format`)
)

// A jsonLine is the values of a line, by key.
type jsonLine map[string]gjson.Result

// get returns the value of the first of those keys that is logged. nginx writes "-" or "" for what is absent.
func (l jsonLine) get(keys ...string) (value string, logged bool) {
	for _, key := range keys {
		if result, ok := l[key]; ok {
			if value = result.String(); value == "-" {
				value = ""
			}
			return value, true
		}
	}
	return "", false
}

// parseNginx reads keys that are named after nginx's variables, and other usual ones whose
// meaning is plain. A duration under another name could be in any unit, so it is left out.
func (p *parser) parseNginx(line jsonLine, e *entry) (err error) {
	client, logged := line.get("remote_addr", "client", "client_ip", "clientip")
	if !logged {
		return errNoClient
	}
	if e.client, err = netip.ParseAddr(client); err != nil {
		return errClient
	}
	forwardedFor, _ := line.get("http_x_forwarded_for", "x_forwarded_for", "xff")
	e.client = p.proxies.Client(e.client, forwardedFor)

	status, logged := line.get("status")
	if !logged {
		return errNoStatus
	}
	if err := e.readStatus(status); err != nil {
		return err
	}
	e.host, _ = line.get("host", "http_host", "vhost")
	e.referer, logged = line.get("http_referer", "http_referrer", "referer")
	e.lacks.referer = !logged
	e.agent, logged = line.get("http_user_agent", "user_agent")
	e.lacks.agent = !logged
	if err := line.readRequest(e); err != nil {
		return err
	}
	return p.readTimes(line, e)
}

func (l jsonLine) readRequest(e *entry) error {
	request, logged := l.get("request")
	if logged && !strings.HasPrefix(request, "/") {
		return e.readRequest(request)
	}
	method, hasMethod := l.get("request_method", "method")
	target, whole := l.get("request_uri", "request")
	if !whole {
		target, logged = l.get("uri", "path")
	}
	if !hasMethod || !whole && !logged {
		return errNoRequest
	}
	if err := e.readRequest(method + " " + target); err != nil {
		return err
	}
	if !whole && e.query == "" {
		e.query, logged = l.get("args", "query_string", "request_query")
		e.lacks.query = !logged
	}
	return nil
}

func (p *parser) readTimes(line jsonLine, e *entry) (err error) {
	text, _ := line.get("request_time")
	seconds, err := strconv.ParseFloat(text, 64)
	e.lacks.latency = err != nil
	e.latency = latencyOf(seconds, time.Second)

	if msec, logged := line.get("msec"); logged {
		ended, err := time.ParseDuration(msec + "s") // since 1970, when the line was written
		if err != nil || ended.Nanoseconds() <= e.latency || time.Unix(0, ended.Nanoseconds()).Year() > lastYear {
			return errTime
		}
		e.at, e.exact = ended.Nanoseconds()-e.latency, true
		return nil
	}
	stamp, logged := line.get("time_iso8601", "time_local", "time", "timestamp", "@timestamp")
	if !logged {
		return errNoTime
	}
	e.at, err = p.time(stamp)
	return err
}
