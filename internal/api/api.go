// Package api is the one definition of the console's HTTP API. Each call is declared once, in calls.go, with the
// types that it takes and answers. The console's routes, the client and the OpenAPI document all follow from that,
// and the compiler holds both sides to the same types.
//
// Struct tags say the rest. A field's doc tag is its description in OpenAPI. A request needs the fields that are
// tagged jsonschema:"required"; an answer has all that are not omitted when empty. Param has the tags of parameters.
package api

import (
	"reflect"
	"slices"
	"strings"
)

// Prefix is where a console serves the API.
const Prefix = "/api/v1"

// Role says who may make a call. The use case behind the call enforces it, for pages too.
type Role string

// The roles.
const (
	Public    Role = "anyone, with no token"
	AnyToken  Role = "any token"
	Owner     Role = "the token's owner, or an admin"
	Viewer    Role = "viewer"
	Editor    Role = "editor"
	Admin     Role = "admin"
	TeamAdmin Role = "admin of all apps"
	Instance  Role = "an instance of the app"
)

// Operation is what is known of a call at run time.
type Operation struct {
	ID           string
	Method, Path string // Path is below Prefix
	Role         Role
	Summary      string

	Params, Request, Answer reflect.Type
}

// Call is an operation that takes Params in its URL and a Request as its body, and gives an Answer.
type Call[Params, Request, Answer any] struct{ Operation }

// None stands for no parameters, or no body.
type None struct{}

// Done is an answer that says nothing but that the call worked.
type Done struct{}

// Answers that the console does not write as one value in JSON.
type (
	// Socket is an upgrade to a WebSocket.
	Socket struct{}
	// AuditFile is a download: a record.AuditPage, or the same as CSV.
	AuditFile struct{}
	// Document describes the API or a part of it.
	Document struct{}
)

// Waiter is an answer that has the status 202 while it waits for approval, so that no script takes it for done.
type Waiter interface{ Waits() bool }

var operations []Operation

// Operations lists every call.
func Operations() []Operation { return slices.Clone(operations) }

// declare adds a call at a route such as "GET /apps".
func declare[Params, Request, Answer any](id, route string, role Role, summary string) Call[Params, Request, Answer] {
	method, path, _ := strings.Cut(route, " ")
	op := Operation{
		ID: id, Method: method, Path: path, Role: role, Summary: summary,
		Params: reflect.TypeFor[Params](), Request: reflect.TypeFor[Request](), Answer: reflect.TypeFor[Answer](),
	}
	operations = append(operations, op)
	return Call[Params, Request, Answer]{op}
}

// TakesBody reports whether the call has a request.
func (op Operation) TakesBody() bool { return op.Request != reflect.TypeFor[None]() }
