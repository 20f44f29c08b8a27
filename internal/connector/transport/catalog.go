package transport

import (
	"fmt"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

const (
	maxTools        = 20_000
	maxToolBytes    = 1 << 20
	maxCatalogBytes = 64 << 20
	maxWarnings     = 100
)

// catalogBuilder builds a catalog. It leaves out, with a warning, tools that are too large or repeat a name.
type catalogBuilder struct {
	catalog connector.Catalog
	names   map[string]bool
	bytes   int
}

// add adds a tool, and reports whether it was accepted.
func (b *catalogBuilder) add(tool connector.Tool) bool {
	size := len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	switch {
	case tool.Name == "":
		b.leaveOut(tool.Name, "it has no name")
	case b.names[tool.Name]:
		b.leaveOut(tool.Name, "an earlier tool has the same name")
	case size > maxToolBytes:
		b.leaveOut(tool.Name, "its description and schema are over 1 MiB")
	default:
		if b.names == nil {
			b.names = map[string]bool{}
		}
		b.names[tool.Name], b.bytes = true, b.bytes+size
		b.catalog.Tools = append(b.catalog.Tools, tool)
		return true
	}
	return false
}

func (b *catalogBuilder) leaveOut(name, reason string) {
	if count := len(b.catalog.Warnings); count < maxWarnings {
		b.catalog.Warnings = append(b.catalog.Warnings, fmt.Sprintf("the tool %.100q is left out: %s", name, reason))
	} else if count == maxWarnings {
		b.catalog.Warnings = append(b.catalog.Warnings, "more tools are left out")
	}
}

func (b *catalogBuilder) checkSize() error {
	if len(b.catalog.Tools) > maxTools || b.bytes > maxCatalogBytes {
		return fault.New(fault.ConnectionProtocol, "the service's tools are over the limit of %d, or of %d MiB in all",
			maxTools, maxCatalogBytes>>20)
	}
	return nil
}
