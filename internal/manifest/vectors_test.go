package manifest_test

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/manifest"
)

var printedVector = regexp.MustCompile("```text\n(.+)\n([0-9a-f]{64})  (.+)\n```")

// printedDigests returns the specification's test vectors by name, and checks each digest against the input printed beside it.
func printedDigests(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../docs/reference/context.md")
	if err != nil {
		t.Fatal(err)
	}
	digests := map[string]string{}
	for _, vector := range printedVector.FindAllStringSubmatch(string(page), -1) {
		input, digest, name := vector[1], vector[2], vector[3]
		_ = json.Unmarshal([]byte(input), &input) // a quoted input is JSON-escaped; any other is literal
		if got := manifest.Digest([]byte(input)); got != digest {
			t.Errorf("%s: the printed input has the digest %s", name, got)
		}
		digests[name] = digest
	}
	return digests
}

func refOf(t *testing.T, files ...bundle.File) manifest.Bundle {
	tree, err := bundle.NewManifest(files)
	if err != nil {
		t.Fatal(err)
	}
	return tree.Ref()
}

func fileOf(path, text string, mode uint32) bundle.File {
	return bundle.File{Mode: mode, Path: path, SHA256: manifest.Digest([]byte(text)), Size: int64(len(text))}
}

func TestTheSpecificationsVectorsMatchTheCode(t *testing.T) {
	hello := fileOf("SKILL.md", "hello\n", bundle.ModeFile)
	skill := refOf(t, fileOf("scripts/run.sh", "#!/bin/sh\n", bundle.ModeExecutable), fileOf("a&b/é.txt", "", bundle.ModeFile), hello)
	empty := refOf(t, fileOf("AGENTS.md", "", bundle.ModeFile))
	definition, err := manifest.DigestOf(manifest.ToolDefinition{
		Name: "echo", Description: "Says <text> again.", InputSchema: json.RawMessage(`{ "type": "object", "maxProperties": 1.0e1 }`),
	})
	if err != nil {
		t.Fatal(err)
	}
	plain := sealed(t, manifest.Context{
		Prompt:       manifest.Prompt{Revision: 1, Text: "Climb on.\n"},
		Instructions: manifest.Instructions{EntryPath: "AGENTS.md", Bundle: empty},
		Skills: []manifest.Skill{
			{Key: "team/knots", RuntimeName: "knots", VersionID: "v1", Bundle: skill},
			{Key: "bolts", RuntimeName: "bolts", VersionID: "v2", Bundle: skill, Repository: &empty},
		},
		Tools: manifest.Tools{Tools: []manifest.ToolPin{{Name: "echo", DefinitionDigest: definition}}},
	})
	connected := plain
	connected.ConnectionInstructions = &manifest.Text{Text: "Use care."}

	computed := map[string]string{
		"file": hello.SHA256, "bundle": skill.Digest, "empty instructions": empty.Digest, "manifest": skill.ManifestDigest,
		"prompt": plain.Prompt.Digest, "tool definition": definition, "tools": plain.Tools.Digest,
		"aggregate": plain.AggregateDigest, "aggregate with connection instructions": sealed(t, connected).AggregateDigest,
	}
	if diff := cmp.Diff(printedDigests(t), computed); diff != "" {
		t.Errorf("(-printed +computed):\n%s", diff)
	}
}
