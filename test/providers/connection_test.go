//go:build integration

package providers

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/testenv/scripted"
)

func TestEachProviderCallsAConnectionsToolBesideOddOnes(t *testing.T) {
	each(t, everyKind, func(t *testing.T, k kind) {
		shop := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
		for name, schema := range map[string]string{
			"look": `{"type":"object","properties":{"shelf":{"type":"integer"}}}`,
			"page": `{"type":"object","properties":{"page[size]":{"type":"integer"},"$filter":{"type":"string"}},"required":["page[size]"]}`,
			"old": `{"$schema":"http://json-schema.org/draft-04/schema#","type":"object",` +
				`"properties":{"n":{"type":"number","minimum":0,"exclusiveMinimum":true}}}`,
			"odd.name": `{"type":"object"}`,
			"either": `{"type":"object","oneOf":[{"required":["a"]},{"required":["b"]}],` +
				`"properties":{"a":true,"b":{"type":["string","null"]},"c":{"type":"array"}}}`,
			"tree": `{"type":"object","$defs":{"node":{"type":"object","properties":{"next":{"$ref":"#/$defs/node"}}}},` +
				`"properties":{"root":{"$ref":"#/$defs/node"}}}`,
		} {
			shop.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)}},
				func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					return &mcp.CallToolResult{
						Content: []mcp.Content{&mcp.TextContent{Text: "Dry rope is in stock"}}, StructuredContent: call.Params.Arguments,
					}, nil
				})
		}
		remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop }, nil))
		t.Cleanup(func() { _ = remote.Listener.Close(); remote.CloseClientConnections() })

		page := `{"page[size]":5}`
		if k.provider == "claude" || k.provider == "acp" {
			page = `{"page_size":5}`
		}
		m := newTeam(t, k, finishing(scripted.CallTool("shop__look", `{"shelf":3}`), scripted.CallTool("shop__page", page))...)
		m.Post(m.acme.Path+"/connections", M{
			"name": "shop", "transport": "mcp_remote", "url": remote.URL, "instructions": "Ask the shop politely.",
		}).Created().Has(M{"health": "healthy"})
		m.Put("/api/agents/"+m.agent+"/tools", []M{{"effect": "include", "connection": "shop"}}).OK()
		m.assign(nil)
		run := m.run(1, "succeeded")
		wantIn(t, "the tool's output", m.lastRequest().Outputs[0], `"operationId":"shop__look"`, "Dry rope is in stock", `"shelf":3`)
		wantIn(t, "the second tool's output", m.lastRequest().Outputs[1], `"page[size]":5`)
		if k.provider != "command" {
			wantIn(t, "the tools", strings.Join(m.lastRequest().Tools, " "), "shop__page", "shop__old", "shop__either", "shop__tree")
			wantIn(t, "the request", string(m.lastRequest().Body), "Ask the shop politely.")
		}
		m.Get("/api/runs/"+run.ID()+"/receipts").OK().Pluck("tool").Are("shop__look", "shop__page", "finish_task")
	})
}
