package manifest

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/enum"
)

// ContextSchema names this version of the context's format.
const ContextSchema = "belay.context.v1"

// Context is everything that a run was given besides its task.
type Context struct {
	Schema                 string       `json:"schema"`
	Prompt                 Prompt       `json:"prompt"`
	Instructions           Instructions `json:"instructions"`
	Skills                 []Skill      `json:"skills"`
	Tools                  Tools        `json:"tools"`
	ConnectionInstructions *Text        `json:"connectionInstructions,omitempty"`
	AggregateDigest        string       `json:"aggregateDigest"`
}

// Prompt is the system prompt that Belay gives to every run.
type Prompt struct {
	Revision int    `json:"revision"`
	Text     string `json:"text"`
	Digest   string `json:"digest"`
}

// Text is a text with its digest.
type Text struct {
	Text   string `json:"text"`
	Digest string `json:"digest"`
}

// Bundle refers to a read-only tree of files. ManifestDigest is also the key of the blob that lists them.
type Bundle struct {
	Digest         string `json:"digest"`
	ManifestDigest string `json:"manifestDigest"`
	FileCount      int    `json:"fileCount"`
	TotalBytes     int64  `json:"totalBytes"`
}

// MaxInstructionBytes bounds one instruction file.
const MaxInstructionBytes = 1 << 20

// Instructions is the agent's own instruction files.
type Instructions struct {
	EntryPath   string           `json:"entryPath"`
	Bundle      Bundle           `json:"bundle"`
	WorkingCopy enum.WorkingCopy `json:"workingCopy,omitempty"`
}

// Skill is one pinned skill version.
type Skill struct {
	Key         string `json:"key"`
	RuntimeName string `json:"runtimeName"`
	VersionID   string `json:"versionId"`
	Bundle      Bundle `json:"bundle"`
	// Repository is the tree that the skill's folder links to as .repository.
	Repository *Bundle `json:"repository,omitempty"`
}

// Tools is the pinned tool set.
type Tools struct {
	Digest      string    `json:"digest"`
	Connections []string  `json:"connections"`
	Tools       []ToolPin `json:"tools"`
	Omitted     []Omitted `json:"omitted"`
}

// ToolPin names one tool and the digest of its ToolDefinition.
type ToolPin struct {
	Name             string `json:"name"`
	DefinitionDigest string `json:"definitionDigest"`
}

// Omitted names a connection that the agent was granted but the run does not get, with the reason.
type Omitted struct {
	Connection string `json:"connection"`
	Reason     string `json:"reason"`
}

// ToolDefinition is a tool as a model sees it.
type ToolDefinition struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
}

// Seal sorts the context's lists and fills in its schema and every digest that derives from its parts.
func (c *Context) Seal() error {
	c.Schema = ContextSchema
	c.Prompt.Digest = Digest([]byte(c.Prompt.Text))
	if c.ConnectionInstructions != nil {
		c.ConnectionInstructions.Digest = Digest([]byte(c.ConnectionInstructions.Text))
	}
	c.Skills = sortedBy(c.Skills, func(s Skill) string { return s.Key })
	c.Tools.Tools = sortedBy(c.Tools.Tools, func(t ToolPin) string { return t.Name })
	c.Tools.Connections = sortedBy(c.Tools.Connections, func(name string) string { return name })
	c.Tools.Omitted = sortedBy(c.Tools.Omitted, func(o Omitted) string { return o.Connection })

	var err error
	if c.Tools.Digest, err = DigestOf(c.Tools.Tools); err != nil {
		return err
	}
	c.AggregateDigest, err = DigestOf(c.Aggregate())
	return err
}

// sortedBy returns a sorted copy that is never nil, so that it encodes as [] when empty.
func sortedBy[T any](items []T, key func(T) string) []T {
	sorted := append([]T{}, items...)
	slices.SortFunc(sorted, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	return sorted
}
