package transport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/jsonx"
)

// request builds the HTTP request for a call. paths holds every path template of the API.
func (op *operation) request(route connector.Route, raw json.RawMessage, paths [][]string) (webRequest, error) {
	r := webRequest{method: op.method, header: newHeader(route.Headers), follow: op.method == http.MethodGet || op.method == http.MethodHead}
	var known []string
	for _, in := range op.inputs {
		known = append(known, in.argument)
	}
	arguments, err := readArguments(raw, known)
	if err != nil {
		return r, err
	}
	if r.url, err = parseURL(route.URL); err != nil {
		return r, err
	}
	query, fixed, holes := url.Values{}, r.url.Query(), map[string]string{}
	for _, in := range op.inputs {
		value, given := arguments[in.argument]
		switch {
		case in.in == openapi3.ParameterInHeader && r.header.Get(in.name) != "", in.in == openapi3.ParameterInQuery && fixed.Has(in.name):
			// An agent cannot override a header that the connection sets.
		case !given && in.required:
			return r, refused("the argument %q is required", in.argument)
		case !given:
		case in.in == inBody:
			if err := op.setBody(&r, value); err != nil {
				return r, err
			}
		case in.in == openapi3.ParameterInQuery:
			if err := op.checkSpread(in, value); err != nil {
				return r, err
			}
			in.addTo(query, value)
		case strings.ContainsFunc(in.joined(value, ","), unicode.IsControl):
			return r, refused("the argument %q must hold no control character", in.argument)
		case in.in == openapi3.ParameterInHeader:
			r.header.Set(in.name, in.joined(value, ","))
		default:
			holes["{"+in.name+"}"] = in.joined(value, ",")
		}
	}
	path, err := op.fill(holes, paths)
	if err != nil {
		return r, err
	}
	r.url.RawPath = strings.TrimSuffix(r.url.EscapedPath(), "/") + path
	r.url.Path, _ = url.PathUnescape(r.url.RawPath) // it was escaped just now
	maps.Copy(query, fixed)
	r.url.RawQuery = query.Encode()
	if r.header.Get("Accept") == "" {
		r.header.Set("Accept", "application/json, */*;q=0.5")
	}
	return r, nil
}

// checkSpread refuses an object argument whose keys, once exploded into the query, would override other parameters or the method.
func (op *operation) checkSpread(in input, value json.RawMessage) error {
	_, members := partsOf(value)
	if members != nil && !in.object && !in.asJSON {
		return refused("the argument %q must not be an object", in.argument)
	}
	for name := range members {
		taken := slices.ContainsFunc(op.inputs, func(other input) bool { return strings.EqualFold(other.name, name) && other.in == in.in })
		if (taken || strings.EqualFold(name, "_method")) && in.explode && in.style != openapi3.SerializationDeepObject && !in.asJSON {
			return refused("the argument %q must not hold the key %q", in.argument, name)
		}
	}
	return nil
}

// fill substitutes the path parameters and returns the escaped path. It refuses values that could make a server match
// another operation, however it decodes them.
func (op *operation) fill(holes map[string]string, paths [][]string) (string, error) {
	template := strings.Split(op.path, "/")
	plain, escaped := slices.Clone(template), make([]string, len(template))
	for i, segment := range template {
		literals, names := placeholder.Split(segment, -1), placeholder.FindAllString(segment, -1)
		plain[i], escaped[i] = literals[0], (&url.URL{Path: literals[0]}).EscapedPath()
		for n, name := range names {
			value := holes[name]
			plain[i] += value + literals[n+1]
			escaped[i] += strings.ReplaceAll(url.QueryEscape(value), "+", "%20") + (&url.URL{Path: literals[n+1]}).EscapedPath()
			beforeParameters, _, _ := strings.Cut(plain[i], ";")
			if value == "" || strings.ContainsAny(value, `/\`) || strings.Trim(beforeParameters, ".") == "" {
				return "", refused("the path parameter %s must not be empty or only dots, nor hold a slash", name)
			}
		}
	}
	for _, other := range paths {
		if outranks(other, template, plain) {
			return "", refused("these path parameters lead to %s, which is another operation; use its tool", strings.Join(other, "/"))
		}
	}
	return strings.Join(escaped, "/"), nil
}

// outranks reports whether a server could match the filled path to the template other instead: other matches too, and is
// more specific at the first segment where the two differ.
func outranks(other, template, filled []string) bool {
	if len(other) != len(filled) {
		return false
	}
	rank := 0
	for i := range other {
		theirs, ours := placeholder.Split(other[i], -1), placeholder.Split(template[i], -1)
		if len(theirs) == 1 && other[i] != filled[i] || !strings.HasPrefix(filled[i], theirs[0]) ||
			!strings.HasSuffix(filled[i], theirs[len(theirs)-1]) {
			return false
		}
		rank = cmp.Or(rank, cmp.Compare(len(strings.Join(theirs, "")), len(strings.Join(ours, ""))))
	}
	return rank > 0
}

// textOf returns a scalar as plain text, and anything else as JSON.
func textOf(value json.RawMessage) string {
	if text, ok := scalar(value); ok {
		return text
	}
	return string(bytes.TrimSpace(jsonx.Line(value)))
}

// partsOf returns an array's items or an object's members.
func partsOf(value json.RawMessage) (items []json.RawMessage, members map[string]json.RawMessage) {
	// Each fails for a value of another kind, and then stays nil.
	_, _ = json.Unmarshal(value, &items), json.Unmarshal(value, &members)
	return items, members
}

func (in input) joined(value json.RawMessage, separator string) string {
	items, members := partsOf(value)
	if in.asJSON {
		return string(bytes.TrimSpace(jsonx.Line(value)))
	} else if items == nil && members == nil {
		return textOf(value)
	}
	var words []string
	for _, item := range items {
		words = append(words, textOf(item))
	}
	between := separator
	if in.explode {
		between = "="
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		words = append(words, name+between+textOf(members[name]))
	}
	return strings.Join(words, separator)
}

var separators = map[string]string{openapi3.SerializationSpaceDelimited: " ", openapi3.SerializationPipeDelimited: "|"}

func (in input) addTo(query url.Values, value json.RawMessage) {
	items, members := partsOf(value)
	deep := in.style == openapi3.SerializationDeepObject
	if in.asJSON || items == nil && members == nil || !in.explode && !deep {
		query.Add(in.name, in.joined(value, cmp.Or(separators[in.style], ",")))
		return
	}
	for _, item := range items {
		query.Add(in.name, textOf(item))
	}
	for name, member := range members {
		if deep {
			input{name: in.name + "[" + name + "]", style: in.style}.addTo(query, member)
		} else {
			query.Add(name, textOf(member))
		}
	}
}

func (op *operation) setBody(r *webRequest, value json.RawMessage) error {
	mediaType, how := op.mediaType, encodingOf(op.mediaType)
	_, members := partsOf(value)
	fields := url.Values{}
	if how == asForm || how == asMultipart {
		if members == nil {
			return refused("the body must be an object")
		}
		for name, member := range members {
			input{name: name, style: openapi3.SerializationDeepObject, asJSON: how == asMultipart && member[0] == '{'}.addTo(fields, member)
		}
	}
	switch how {
	case asJSON:
		r.body = bytes.TrimSpace(jsonx.Line(value))
		if strings.Contains(mediaType, "*") {
			mediaType = "application/json"
		}
	case asForm:
		r.body = []byte(fields.Encode())
	case asMultipart:
		var form bytes.Buffer
		parts := multipart.NewWriter(&form)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if strings.ContainsFunc(name, unicode.IsControl) {
				return refused("the names in the body must hold no control character")
			}
			for _, text := range fields[name] {
				_ = parts.WriteField(name, text) // writing to a buffer cannot fail
			}
		}
		parts.Close()
		r.body, mediaType = form.Bytes(), parts.FormDataContentType()
	case asText:
		r.body = []byte(textOf(value))
	}
	r.header.Set("Content-Type", mediaType)
	return nil
}
