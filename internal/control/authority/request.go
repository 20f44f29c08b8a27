package authority

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/stringx"
)

// jsonObject is an object whose fields depend on the operation.
type jsonObject map[string]json.RawMessage

// Schema allows any fields.
func (jsonObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

// jsonBody is a JSON object that is forwarded unchanged to the route, which validates it.
type jsonBody struct{ json.RawMessage }

// Schema allows any fields.
func (jsonBody) Schema(r huma.Registry) *huma.Schema { return jsonObject{}.Schema(r) }

func (a *Authority) newRequest(ctx context.Context, op Operation, companyID string, in callArguments) (*http.Request, error) {
	path, err := fillPath(op, companyID, in.PathParams)
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	for name, raw := range in.Query {
		if string(raw) == "null" {
			continue
		}
		value, ok := queryValue(raw)
		if !ok {
			return nil, fault.New(fault.Invalid, "query.%s must be a string, a number, a boolean or a list of them", stringx.Clip(name, 100))
		}
		query.Set(name, value)
	}
	body := in.Body.RawMessage
	if op.RequestBody == nil || string(body) == "null" {
		if fields := (jsonObject{}); json.Unmarshal(body, &fields) == nil && len(fields) > 0 {
			return nil, fault.New(fault.Invalid, "body: %s takes none; give its parameters in pathParams and query", op.ID)
		}
		body = nil
	}
	request, err := http.NewRequestWithContext(ctx, op.Method, path+"?"+query.Encode(), bytes.NewReader(body))
	if err != nil || a.API.Route(request) != op.ID {
		return nil, fault.New(fault.Invalid, "pathParams would lead to another route than %s; give each a plain id", op.ID)
	}
	return request, nil
}

func fillPath(op Operation, companyID string, params jsonObject) (string, error) {
	unused := maps.Clone(params)
	delete(unused, "companyId") // models often send it where no route needs it
	segments := strings.Split(op.Path, "/")
	for i, segment := range segments {
		name, isParam := strings.CutPrefix(strings.TrimSuffix(segment, "}"), "{")
		if !isParam {
			continue
		}
		value, ok := scalar(params[name])
		if name == "companyId" && !ok {
			value, ok = companyID, true
		}
		if !ok || value == "" || value == "." || value == ".." || strings.ContainsAny(value, `/\`) {
			return "", fault.New(fault.Invalid, "pathParams.%s must be given as one plain id, with no slash", name)
		}
		segments[i] = url.PathEscape(value)
		delete(unused, name)
	}
	if len(unused) > 0 {
		return "", fault.New(fault.Invalid, "pathParams.%s is not in the path of %s",
			stringx.Clip(slices.Sorted(maps.Keys(unused))[0], 100), op.ID)
	}
	return strings.Join(segments, "/"), nil
}

func queryValue(raw json.RawMessage) (string, bool) {
	var list []json.RawMessage
	if json.Unmarshal(raw, &list) != nil {
		return scalar(raw)
	}
	values := make([]string, len(list))
	for i, item := range list {
		var ok bool
		if values[i], ok = scalar(item); !ok {
			return "", false
		}
	}
	return strings.Join(values, ","), true
}

// scalar is the text of a JSON string, number or boolean.
func scalar(raw json.RawMessage) (string, bool) {
	if len(raw) == 0 || raw[0] == '{' || raw[0] == '[' || string(raw) == "null" {
		return "", false
	}
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text, true
	}
	return string(raw), true
}
