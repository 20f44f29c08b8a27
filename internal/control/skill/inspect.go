package skill

import (
	"context"

	"github.com/belay/belay/internal/control"
)

// Found is a skill that an import would take.
type Found struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Warnings    []string `json:"warnings"`
}

// Inspection is what an import would find. Its own warnings concern no one skill.
type Inspection struct {
	Skills           []Found
	Warnings, Errors []string
}

// Inspect surveys a source with the rights of this process, and stores nothing.
func Inspect(ctx context.Context, in ImportRequest) (Inspection, error) {
	found, _, err := in.survey(ctx, control.Actor{Operator: true}, nil, "")
	if err != nil {
		return Inspection{}, err
	}
	defer found.tree.Close()
	result := Inspection{Skills: []Found{}, Warnings: found.warnings, Errors: found.errors()}
	for _, c := range found.skills {
		result.Skills = append(result.Skills, Found{Name: c.name, Description: c.description, Warnings: c.warnings})
	}
	if len(result.Skills)+len(result.Errors) == 0 {
		return result, found.refusal()
	}
	return result, nil
}
