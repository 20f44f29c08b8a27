package authority

import (
	"testing"

	"github.com/belay/belay/internal/testenv/released"
)

func TestTheReleasedToolsAreKept(t *testing.T) {
	schemas := map[string]any{}
	for _, tool := range New(Config{}).tools {
		schemas[tool.Name] = tool.InputSchema
	}
	released.Keep(t, "testdata/tools.json", schemas, released.ToolsBreak)
}
