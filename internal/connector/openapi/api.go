// Package openapi makes tools of the operations in an OpenAPI 3 or Swagger 2 document, and builds their requests. It sends nothing.
package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector"
)

// Connection is what a connection gives to each request.
type Connection struct {
	URL *url.URL
	// Headers are the names of the headers that it sets, or that a credential for it would.
	Headers []string
}

// API is a document's operations, for one connection.
type API struct {
	Operations []*Operation
	Skipped    []Skipped
}

// Skipped is an operation that cannot be used, or a path whose operations cannot be read.
type Skipped struct{ Name, Reason string }

var methods = []string{"connect", "delete", "get", "head", "options", "patch", "post", "put", "trace"}

// definitionBudgets are the bytes of referenced schemas that a tool may have. The first with which all tools fit is used.
var definitionBudgets = []int{512 << 10, 32 << 10, 4 << 10, 0}

// maxLocated limits the skipped operations that are given a line, since finding one reads the document.
const maxLocated = 100

// Read reads a document. It tries to keep the tools' schemas to maxBytes in all, by leaving out their most distant parts.
func Read(data []byte, connection Connection, maxBytes int) (api *API, err error) {
	defer func() {
		// The document is untrusted, and may make the converter panic.
		if cause := recover(); cause != nil {
			api, err = nil, fmt.Errorf("it is malformed: %v", cause)
		}
	}()
	doc, err := parse(data)
	if err != nil {
		return nil, err
	}
	r := &reader{
		converter:  &converter{document: doc, definitions: map[string]*definition{}, names: map[string]bool{}},
		connection: connection, lines: map[string]int{},
	}
	operations := r.readPaths()
	r.assignCredentials(operations)
	api = &API{}
	for _, op := range operations {
		if _, err := r.collect(op.uses(), definitionBudgets[0]); err != nil {
			r.skip(op.Name, op.declaredPath, err)
		} else {
			op.neighbours, api.Operations = r.paths, append(api.Operations, op)
		}
	}
	api.Skipped = r.skipped
	for _, budget := range definitionBudgets {
		if fit, err := r.writeSchemas(api.Operations, budget, maxBytes); fit || err != nil {
			return api, err
		}
	}
	return nil, fmt.Errorf("its tools are over the limit of %d MiB in all; remove the paths that you do not need", maxBytes>>20)
}

// reader holds the state of one Read.
type reader struct {
	*converter
	connection Connection
	paths      []neighbour
	skipped    []Skipped
	lines      map[string]int
}

func (r *reader) readPaths() (operations []*Operation) {
	paths := r.root.object("paths")
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		declared := neighbour{template: templateOf(path)}
		item, err := r.follow(paths[path])
		if err != nil {
			r.skip(path, path, err)
		}
		for _, method := range methods {
			if item.object(method) == nil {
				continue
			}
			op := newOperation(strings.ToUpper(method), path, item.object(method))
			declared.methods = append(declared.methods, op.method)
			if err := r.readOperation(op, item, item.object(method)); err != nil {
				r.skip(op.Name, path, err)
			} else {
				operations = append(operations, op)
			}
		}
		r.paths = append(r.paths, declared)
	}
	return operations
}

func (r *reader) skip(name, path string, err error) {
	mention, reason := path, err.Error()
	if flawed, ok := errors.AsType[*flaw](err); ok {
		mention = flawed.mention
	}
	if _, known := r.lines[mention]; !known && len(r.lines) < maxLocated {
		r.lines[mention] = r.lineOf(mention)
	}
	if line := r.lines[mention]; line > 0 {
		reason = fmt.Sprintf("at line %d of the document, %s", line, reason)
	}
	r.skipped = append(r.skipped, Skipped{name, reason})
}

// writeSchemas sets each operation's InputSchema, and reports whether they fit.
func (r *reader) writeSchemas(operations []*Operation, budget, maxBytes int) (fit bool, err error) {
	for _, op := range operations {
		schema := connector.ObjectSchema[json.RawMessage]{Type: "object", Properties: map[string]json.RawMessage{}}
		if schema.Defs, err = r.collect(op.uses(), budget); err != nil {
			// A smaller budget can reach a wrong reference that the first left out.
			schema.Defs, _ = r.collect(op.uses(), 0)
		}
		for _, in := range op.shown() {
			schema.Properties[in.argument] = in.schema
			if in.required && in.preset == nil {
				schema.Required = append(schema.Required, in.argument)
			}
		}
		if op.InputSchema, err = json.Marshal(schema); err != nil {
			return false, err
		}
		op.TakesFiles = bytes.Contains(op.InputSchema, fileSchema)
		if maxBytes -= len(op.Name) + len(op.Description) + len(op.InputSchema); maxBytes < 0 {
			return false, nil
		}
	}
	return true, nil
}
