package engine

import (
	"errors"
	"net/netip"

	"github.com/sluice-gateway/sluice/internal/request"
)

// A Call reads each part of its request when a rule first asks for it, and into memory of its own.

// requestParts is a set of the parts of a request.
type requestParts uint8

const (
	readPath requestParts = 1 << iota
	readHost
	readOrigin
	readClient
	readIdentity
	originGiven // by the entry, so that no header has a say
)

// readPaths works out the readings of the path, and returns nil unless it must be refused.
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

// pathKey is the path as a key's value.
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
	if c.read&readHost == 0 {
		c.read |= readHost
		c.hostName = request.PlainHost(c.request.Host())
	}
	return c.hostName
}

// origin is the name of the calling app.
func (c *Call) origin() string {
	if c.read&readOrigin == 0 {
		c.read |= readOrigin
		c.originName = c.firstValue(fromHeader, c.release.originHeader)
	}
	return c.originName
}

func (c *Call) client() netip.Addr {
	if c.read&readClient == 0 {
		c.read |= readClient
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
