package manifest_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/manifest"
)

// The digests in this file were computed with Python's json and hashlib.

func bundleOf(letter string) manifest.Bundle {
	return manifest.Bundle{Digest: strings.Repeat(letter, 64), ManifestDigest: strings.Repeat("0", 64), FileCount: 1, TotalBytes: 1}
}

func fullContext() manifest.Context {
	return manifest.Context{
		Prompt:       manifest.Prompt{Revision: 1, Text: "Climb on.\n"},
		Instructions: manifest.Instructions{EntryPath: "a&b/é.md", Bundle: bundleOf("a")},
		Skills: []manifest.Skill{
			{Key: "testing", RuntimeName: "test", VersionID: "v1", Bundle: bundleOf("b")},
			{Key: "deploy", RuntimeName: "deploy", VersionID: "v2", Bundle: bundleOf("c"), Repository: new(bundleOf("d"))},
		},
		Tools: manifest.Tools{Tools: []manifest.ToolPin{
			{Name: "search_api", DefinitionDigest: strings.Repeat("e", 64)},
			{Name: "finish_task", DefinitionDigest: strings.Repeat("f", 64)},
		}},
		ConnectionInstructions: &manifest.Text{Text: "Use <care>."},
	}
}

func sealed(t *testing.T, c manifest.Context) manifest.Context {
	t.Helper()
	if err := c.Seal(); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDigestsMatchTheirVectors(t *testing.T) {
	full := sealed(t, fullContext())
	bare := sealed(t, manifest.Context{Instructions: manifest.Instructions{EntryPath: "AGENTS.md", Bundle: bundleOf("a")}})
	definition, err := manifest.DigestOf(manifest.ToolDefinition{
		Name: "echo", Description: "a < b", InputSchema: json.RawMessage(`{ "type": "object", "maxProperties": 1.0e1 }`),
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ name, got, want string }{
		{"definition", definition, "129d3a72345df5a4b522c6da2d42651c2918f39a2c6fcacad4b0cf5fa2d3270d"},
		{"tools", full.Tools.Digest, "050816947a2929c5b25e9bf3381f8f66648c26fac03d088490d2eed8f881b991"},
		{"aggregate", full.AggregateDigest, "792f3559c41a5f5b57856d4aa9cc1dea09f6455d7b1454a5f05f1eff1816d5a5"},
		{"no tools", bare.Tools.Digest, "4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945"},
		{"bare aggregate", bare.AggregateDigest, "53c14f679a521d77d7d8fcd21ffd1d8e2dcf80e532668c061f17844785acb2a1"},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, test.got, test.want)
		}
	}
}

func TestTheAggregateCoversEveryPinnedPart(t *testing.T) {
	original := sealed(t, fullContext()).AggregateDigest
	for name, change := range map[string]func(*manifest.Context){
		"prompt":                  func(c *manifest.Context) { c.Prompt.Text += " " },
		"entry path":              func(c *manifest.Context) { c.Instructions.EntryPath += "x" },
		"instructions":            func(c *manifest.Context) { c.Instructions.Bundle = bundleOf("1") },
		"skill key":               func(c *manifest.Context) { c.Skills[0].Key += "x" },
		"runtime name":            func(c *manifest.Context) { c.Skills[0].RuntimeName += "x" },
		"skill bundle":            func(c *manifest.Context) { c.Skills[0].Bundle = bundleOf("1") },
		"repository":              func(c *manifest.Context) { c.Skills[1].Repository = new(bundleOf("1")) },
		"tool name":               func(c *manifest.Context) { c.Tools.Tools[0].Name += "x" },
		"tool definition":         func(c *manifest.Context) { c.Tools.Tools[0].DefinitionDigest = strings.Repeat("1", 64) },
		"connection instructions": func(c *manifest.Context) { c.ConnectionInstructions.Text += " " },
	} {
		changed := fullContext()
		change(&changed)
		if sealed(t, changed).AggregateDigest == original {
			t.Errorf("a change of the %s kept the digest", name)
		}
	}
}

func TestTheAggregateIgnoresOrderAndWhatIsLocal(t *testing.T) {
	elsewhere := fullContext()
	slices.Reverse(elsewhere.Skills)
	slices.Reverse(elsewhere.Tools.Tools)
	elsewhere.Skills[0].VersionID = "another database's id"
	elsewhere.Prompt.Revision++
	elsewhere.Instructions.WorkingCopy = "entry"
	elsewhere.Tools.Omitted = []manifest.Omitted{{Connection: "mail", Reason: "unhealthy"}}
	if got, want := sealed(t, elsewhere).AggregateDigest, sealed(t, fullContext()).AggregateDigest; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
