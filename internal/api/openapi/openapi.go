// Package openapi makes the API's OpenAPI 3.1 document from its declarations. It keeps nothing of a call by hand.
package openapi

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	"github.com/invopop/jsonschema"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

type object = map[string]any

// Document returns the document in JSON.
var Document = sync.OnceValue(func() []byte {
	text, err := json.MarshalIndent(document(), "", "  ")
	if err != nil {
		panic(err) // it holds only plain values
	}
	return []byte(strings.ReplaceAll(string(text), `"`+generatedRef, `"`+componentRef) + "\n")
})

func document() object {
	schemas, paths := newSchemas(), map[string]object{}
	for _, op := range api.Operations() {
		if paths[op.Path] == nil {
			paths[op.Path] = object{}
		}
		paths[op.Path][strings.ToLower(op.Method)] = operation(op, schemas)
	}
	refusal := object{
		"description": "Refused; nothing was changed unless the status is 500 or above.",
		"content":     content(api.ErrorContentType, schemas.answer(reflect.TypeFor[api.Error]())),
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Sluice", "version": "1", "license": object{"name": "Apache-2.0", "identifier": "Apache-2.0"}},
		"servers":  []object{{"url": api.Prefix}},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"Error": refusal},
			"schemas":         schemas.components(),
		},
	}
}

func operation(op api.Operation, schemas *schemas) object {
	described := object{
		"operationId": op.ID, "summary": op.Summary, "description": "Role: " + op.Role + ".", "responses": responses(op, schemas),
	}
	if op.Role == api.Public {
		described["security"] = []object{}
	}
	if list := parameters(op.Params); len(list) > 0 {
		described["parameters"] = list
	}
	if op.TakesBody() {
		body := content(jsonType, schemas.request(op.Request))
		if op.Request == reflect.TypeFor[api.TierEdits]() {
			body["text/csv"] = object{"schema": object{"type": "string"}}
		}
		described["requestBody"] = object{"required": true, "content": body}
	}
	return described
}

func parameters(params reflect.Type) []object {
	reflector := jsonschema.Reflector{DoNotReference: true, RequiredFromJSONSchemaTags: true}
	fields := reflector.ReflectFromType(params)
	var list []object
	for _, p := range api.ParamsOf(params) {
		schema := fields.Properties.Value(p.StructField.Name)
		if p.Default != 0 {
			schema.Default = p.Default
		}
		parameter := object{"name": p.Name, "in": "query", "schema": schema, "required": p.InPath || isRequired(p.StructField)}
		if p.InPath {
			parameter["in"] = "path"
		} else if schema.Type == "integer" {
			schema.Extras = object{"minimum": p.Least}
		}
		if doc := p.Tag.Get("doc"); doc != "" {
			parameter["description"] = doc
		}
		list = append(list, parameter)
	}
	return list
}

func responses(op api.Operation, schemas *schemas) object {
	all := object{"default": object{"$ref": "#/components/responses/Error"}}
	var body object
	switch op.Answer {
	case reflect.TypeFor[api.Socket]():
		all["101"] = object{"description": "A WebSocket, on which an instance and the console talk."}
		return all
	case reflect.TypeFor[api.AuditFile]():
		body = content(jsonType, schemas.answer(reflect.TypeFor[record.AuditPage]()))
		body["text/csv"] = object{"schema": object{"type": "string"}}
	case reflect.TypeFor[api.CSVFile]():
		body = object{"text/csv": object{"schema": object{"type": "string"}}}
	default:
		body = content(jsonType, schemas.answer(op.Answer))
	}
	all["200"] = object{"description": "Done.", "content": body}
	if op.Answer.Implements(reflect.TypeFor[api.Waiter]()) {
		all["202"] = object{"description": "It waits for approval.", "content": body}
	}
	return all
}

const jsonType = "application/json"

func content(mediaType string, schema *jsonschema.Schema) object {
	return object{mediaType: object{"schema": schema}}
}
