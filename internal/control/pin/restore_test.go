package pin

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

func TestAnyChangeToAStoredContextIsNoticed(t *testing.T) {
	type stored = manifest.Context
	for name, c := range map[string]struct {
		change func(*stored)
		blamed string // a part of the message; empty if the context is accepted
	}{
		"nothing":           {func(*stored) {}, ""},
		"the prompt":        {func(s *stored) { s.Prompt.Text = "other" }, "prompt.digest"},
		"a tool":            {func(s *stored) { s.Tools.Tools[0].DefinitionDigest = "other" }, "tools.digest"},
		"the instructions":  {func(s *stored) { s.Instructions.Bundle.Digest = "other" }, "match aggregateDigest"},
		"a skill removed":   {func(s *stored) { s.Skills = s.Skills[:0] }, "match aggregateDigest"},
		"a connection text": {func(s *stored) { s.ConnectionInstructions.Text = "other" }, "match aggregateDigest"},
		"the prompt, with digests to match": {func(s *stored) {
			s.Prompt.Text = "other"
			if err := s.Seal(); err != nil {
				t.Fatal(err)
			}
		}, "contextDigest"},
	} {
		pinned := stored{
			Prompt:                 manifest.Prompt{Text: "Work."},
			Skills:                 []manifest.Skill{{Key: "deploy"}},
			Tools:                  manifest.Tools{Tools: []manifest.ToolPin{{Name: "search"}}},
			ConnectionInstructions: &manifest.Text{Text: "Search first."},
		}
		if err := pinned.Seal(); err != nil {
			t.Fatal(err)
		}
		admitted := pinned.AggregateDigest
		c.change(&pinned)
		err := CheckDigests(pinned, admitted)
		if c.blamed == "" && err != nil || c.blamed != "" && (!fault.Is(err, fault.Conflict) || !strings.Contains(err.Error(), c.blamed)) {
			t.Errorf("%s: got %v, want the refusal %q", name, err, c.blamed)
		}
	}
}
