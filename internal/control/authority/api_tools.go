package authority

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/jsonx"
)

func (a *Authority) apiTools() []tool {
	return []tool{
		define(spec{
			name: "search_api",
			description: "Finds operations of Belay's API from a request in plain words, such as \"list projects\". Each result has the " +
				"operationId to give to call_api, its parameters and schemas, and its callPolicy: you may call read and write operations, " +
				"only GET those marked admin or lifecycle, and none marked credential or protocol. Prefer a result's dedicatedTool if it names one.",
			api: true,
		}, a.searchAPI),
		define(spec{
			name: "call_api",
			description: "Runs one operation of Belay's API as you, in your company. Find its operationId with search_api first. " +
				"The result has ok, status and data; an error of the operation itself is a result with ok false. " +
				"A response over 24 KiB, or a binary one, " +
				"comes as an artifact with a preview: read it in pages with GET /api/assets/{assetId}/content and responseText.",
			api:      true,
			precheck: a.checkOperationPolicy,
		}, a.callAPI),
	}
}

type searchArguments struct {
	Query  string `json:"query" maxLength:"500" doc:"What you want to do, in a few words"`
	Limit  int    `json:"limit,omitempty" minimum:"1" maximum:"10" doc:"How many results; 5 by default"`
	Cursor string `json:"cursor,omitempty" doc:"nextCursor of the page before"`
}

type searchResult struct {
	Results    []Operation `json:"results"`
	Total      int         `json:"total"`
	NextCursor *string     `json:"nextCursor"`
}

const (
	defaultSearchLimit = 5
	// envelopeBytes is the part of run.InlineBytes reserved for the fields that wrap a tool's result. It allows for a call
	// id of maximum length.
	envelopeBytes = 768
)

func (a *Authority) searchAPI(_ context.Context, _ call, in searchArguments) (searchResult, error) {
	offset, err := control.PageRequest{Cursor: in.Cursor}.Number(0)
	if err != nil {
		return searchResult{}, err
	}
	if in.Limit == 0 {
		in.Limit = defaultSearchLimit
	}
	found := a.catalog().index.search(in.Query)
	result := searchResult{Results: []Operation{}, Total: len(found)}
	room := run.InlineBytes - envelopeBytes
	for at := offset; at < int64(len(found)); at++ {
		room -= len(jsonx.Encode(found[at])) + 1
		if len(result.Results) == in.Limit || room < 0 && at > offset {
			result.NextCursor = new(control.Cursor(control.NumberKey(at)))
			break
		}
		operation := found[at]
		if room < 0 {
			operation.Response = nil // it does not fit even alone, and a call needs only the rest
		}
		result.Results = append(result.Results, operation)
	}
	return result, nil
}
