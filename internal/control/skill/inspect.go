package skill

import (
	"context"

	"github.com/belay/belay/internal/control"
)

// Found is a valid skill that an inspection has found.
type Found struct {
	Key         string   `json:"key"`
	Path        string   `json:"path"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Warnings    []string `json:"warnings"`
}

// Inspection is the result of Inspect. Warnings holds only the warnings that are not about a particular skill.
type Inspection struct {
	Skills           []Found
	Warnings, Errors []string
}

// Inspect reports what importing a source would find, and stores nothing. It acts as the operator, so it can read any path
// that this process can.
func Inspect(ctx context.Context, in ImportRequest) (Inspection, error) {
	found, err := in.scanAddress(ctx, control.Actor{Operator: true}, nil, "")
	if err != nil {
		return Inspection{}, err
	}
	defer found.close()
	if err := found.chooseKeys(in.Key, nil); err != nil {
		return Inspection{}, err
	}
	result := Inspection{Skills: []Found{}, Warnings: found.warnings, Errors: found.errors()}
	for _, c := range found.skills {
		result.Skills = append(result.Skills, Found{Key: c.key, Path: c.entry, Name: c.name, Description: c.description, Warnings: c.warnings})
	}
	if len(result.Skills)+len(result.Errors) == 0 {
		return result, found.noSkillsError()
	}
	return result, nil
}
