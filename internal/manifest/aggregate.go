package manifest

// Aggregate is the input of a context's overall digest. It has the digest of each part, and nothing specific to a host or a
// database.
type Aggregate struct {
	Schema                 string                `json:"schema"`
	Prompt                 string                `json:"prompt"`
	Instructions           aggregateInstructions `json:"instructions"`
	Skills                 []aggregateSkill      `json:"skills"`
	Tools                  string                `json:"tools"`
	ConnectionInstructions string                `json:"connectionInstructions,omitempty"`
}

type aggregateInstructions struct {
	EntryPath string `json:"entryPath"`
	Bundle    string `json:"bundle"`
}

type aggregateSkill struct {
	Key         string `json:"key"`
	RuntimeName string `json:"runtimeName"`
	Bundle      string `json:"bundle"`
	Repository  string `json:"repository,omitempty"`
}

// Aggregate returns the parts of a sealed context.
func (c *Context) Aggregate() Aggregate {
	a := Aggregate{
		Schema:       c.Schema,
		Prompt:       c.Prompt.Digest,
		Instructions: aggregateInstructions{EntryPath: c.Instructions.EntryPath, Bundle: c.Instructions.Bundle.Digest},
		Skills:       make([]aggregateSkill, len(c.Skills)),
		Tools:        c.Tools.Digest,
	}
	for i, skill := range c.Skills {
		a.Skills[i] = aggregateSkill{Key: skill.Key, RuntimeName: skill.RuntimeName, Bundle: skill.Bundle.Digest}
		if skill.Repository != nil {
			a.Skills[i].Repository = skill.Repository.Digest
		}
	}
	if c.ConnectionInstructions != nil {
		a.ConnectionInstructions = c.ConnectionInstructions.Digest
	}
	return a
}
