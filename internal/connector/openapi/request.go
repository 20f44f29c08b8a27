package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/net/http/httpguts"

	"github.com/belay/belay/internal/connector"
)

// Request is an HTTP request that is ready to send.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// draft is a request that is being built.
type draft struct {
	Request
	path           []pathValue
	query, cookies []pair
}

// Request builds the request for a call. header has the connection's own headers, which no argument overrides.
func (op *Operation) Request(call connector.Call, header http.Header) (Request, error) {
	arguments, err := op.readArguments(call.Arguments)
	if err != nil {
		return Request{}, err
	}
	d := &draft{Request: Request{Method: op.method, URL: new(*op.base), Header: header.Clone()}}
	for _, key := range op.keys {
		if value := header.Get(key.name); value != "" {
			d.addPairs(key.place, pair{key.name, escapeAll(value)})
		}
	}
	for _, in := range op.inputs {
		value, err := in.valueIn(arguments, header)
		switch {
		case err != nil:
		case in.place == inBody:
			err = op.body.write(d, value, arguments[in.argument], call.Files)
		case value != nil:
			err = op.write(d, in, value)
		}
		if err != nil {
			return Request{}, err
		}
	}
	path, err := op.fill(d.path)
	if err != nil {
		return Request{}, err
	}
	d.URL.RawPath = strings.TrimSuffix(op.base.EscapedPath(), "/") + path
	d.URL.Path, _ = url.PathUnescape(d.URL.RawPath) // it was escaped just now
	d.URL.RawQuery = strings.Trim(op.base.RawQuery+"&"+encodePairs(d.query, "&"), "&")
	if len(d.cookies) > 0 {
		d.Header.Set("Cookie", strings.TrimPrefix(header.Get("Cookie")+"; "+encodePairs(d.cookies, "; "), "; "))
	}
	d.Header.Set("Accept", cmp.Or(d.Header.Get("Accept"), op.accept))
	return d.Request, nil
}

func (op *Operation) readArguments(raw json.RawMessage) (arguments map[string]json.RawMessage, err error) {
	if len(raw) > 0 && json.Unmarshal(raw, &arguments) != nil {
		return nil, errors.New("the arguments must be a JSON object")
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if !slices.ContainsFunc(op.inputs, func(in *input) bool { return in.argument == name }) {
			var known []string
			for _, in := range op.shown() {
				known = append(known, in.argument)
			}
			return nil, fmt.Errorf("the tool has no argument %.100q; it takes %q", name, known)
		}
	}
	return arguments, nil
}

// valueIn returns the input's value in a call, or nil if it has none.
func (in *input) valueIn(arguments map[string]json.RawMessage, header http.Header) (value any, err error) {
	if token := credentialIn(header, in.credential); token != "" {
		return token, nil
	}
	if raw, given := arguments[in.argument]; given && !in.hidden {
		if err := decodeJSON(raw, &value); err != nil || value != nil {
			return value, err
		}
	}
	if in.preset == nil && in.required {
		return nil, fmt.Errorf("the argument %q is required", in.argument)
	}
	return in.preset, nil
}

func (op *Operation) write(d *draft, in *input, value any) error {
	switch in.place {
	case inPath:
		filled, err := op.pathValue(in, value)
		d.path = append(d.path, filled)
		return err
	case inHeader:
		text := in.joined(value, unescaped)
		if !httpguts.ValidHeaderFieldValue(text) {
			return fmt.Errorf("the argument %q must hold no control character", in.argument)
		}
		if in.name == contentTypeHeader {
			return op.body.choose(d, text)
		}
		d.Header.Set(in.name, cmp.Or(d.Header.Get(in.name), text))
	case inQuery, inCookie:
		if asNode(value) != nil && !in.object && !in.asJSON && in.style != openapi3.SerializationDeepObject {
			return fmt.Errorf("the argument %q must not be an object", in.argument)
		}
		pairs := in.pairs(value, in.escapeQuery)
		for _, p := range pairs {
			if op.isTaken(d, in, p.name) && (p.name != in.name || in.place == inCookie) {
				return fmt.Errorf("the argument %q must not set %q", in.argument, p.name)
			}
		}
		if in.place == inCookie || !op.base.Query().Has(in.name) {
			d.addPairs(in.place, pairs...)
		}
	case inBody:
	}
	return nil
}

// isTaken reports whether a name belongs to the connection or to another parameter, or would override the method. Each member of
// an exploded object becomes a parameter, under a name that the agent chose.
func (op *Operation) isTaken(d *draft, in *input, name string) bool {
	taken := slices.AppendSeq([]string{"_method"}, maps.Keys(op.base.Query()))
	for _, key := range op.keys {
		taken = append(taken, key.name)
	}
	for _, cookie := range (&http.Request{Header: d.Header}).Cookies() {
		taken = append(taken, cookie.Name)
	}
	for _, other := range op.inputs {
		if other != in && other.place == in.place {
			taken = append(taken, other.name)
		}
	}
	return slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(name, other) })
}

func (d *draft) addPairs(to place, pairs ...pair) {
	if to == inCookie {
		d.cookies = append(d.cookies, pairs...)
	} else {
		d.query = append(d.query, pairs...)
	}
}
