package provider

import (
	"fmt"
	"os"
)

// Skills lists the runtime names of the pinned skills.
func (r *Run) Skills() ([]string, error) {
	entries, err := os.ReadDir(r.SkillsDir)
	if err != nil {
		return nil, fmt.Errorf("list the run's skills: %w", err)
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}
