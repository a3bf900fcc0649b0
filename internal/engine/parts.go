package engine

import (
	"errors"
	"net/netip"

	"github.com/sluice-gateway/sluice/internal/request"
)

// A Call reads each part of its request when a rule first asks for it, and into memory of its own.

// parts is a set of the parts of a request.
type parts uint8

const (
	readPath parts = 1 << iota
	readHost
	readOrigin
	readClient
	originGiven // by the entry, so that no header has a say
)

// first reports whether part is being read for the first time.
func (c *Call) first(part parts) bool {
	unread := c.read&part == 0
	c.read |= part
	return unread
}

func (c *Call) readPaths(asSent bool) *Refusal {
	c.read |= readPath
	err := c.paths.Read(c.request.Path(), asSent)
	if len(c.paths.Others) > 0 {
		c.ambiguous = true
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, request.ErrAmbiguousPath):
		return ambiguousPath
	default:
		return malformedPath
	}
}

func (c *Call) pathKey() string {
	if c.read&readPath == 0 {
		if c.request.Path() == "" {
			c.paths.Plain = ""
			return ""
		}
		c.readPaths(true)
	}
	return request.TrimSlash(c.paths.Split)
}

func (c *Call) host() string {
	if c.first(readHost) {
		c.hostName = request.PlainHost(c.request.Host())
	}
	return c.hostName
}

func (c *Call) origin() string {
	if c.first(readOrigin) {
		c.originName = c.firstValue(fromHeader, c.release.originHeader)
	}
	return c.originName
}

func (c *Call) client() netip.Addr {
	if c.first(readClient) {
		c.clientAddr = request.PlainAddr(c.request.Client())
	}
	return c.clientAddr
}

// valuesOf reads a header, a query parameter or a cookie. The result holds until the next is read.
func (c *Call) valuesOf(from source, name string) *request.Values {
	switch from {
	case fromQuery:
		c.values.ReadQuery(c.request, name)
	case fromCookie:
		c.values.ReadCookie(c.request, name)
	default:
		c.values.ReadHeader(c.request, name)
	}
	return &c.values
}

// firstValue also notes if there are more.
func (c *Call) firstValue(from source, name string) string {
	v := c.valuesOf(from, name)
	if v.Several() {
		c.ambiguous = true
	}
	return v.First()
}

// FirstHeader reads a header of any request, in the Call's own memory.
func (c *Call) FirstHeader(of request.Request, name string) string {
	c.values.ReadHeader(of, name)
	return c.values.First()
}
