// Command generate writes the shipped price table from a release of Pydantic's genai-prices. It needs npm, Node.js and the
// network, and keeps nothing of the package but the table. `make prices` runs it.
//
// Usage: generate VERSION FILE
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/control/spend/shipped"
)

const sourcePackage = "@pydantic/genai-prices"

// printModels prints the vendors' models as JSON, since the package has its data only as JavaScript. It leaves out the Claude
// models that Google resells.
const printModels = `
import {findProvider} from "` + sourcePackage + `";
const of = providerId => findProvider({providerId}).models;
console.log(JSON.stringify([...of("anthropic"), ...of("openai"), ...of("google").filter(m => !m.id.startsWith("claude"))]));
`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: generate VERSION FILE")
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func generate(version, path string) error {
	dir, err := os.MkdirTemp("", "belay-prices-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	release := sourcePackage + "@" + version
	if _, err := run(dir, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", release); err != nil {
		return err
	}
	license, err := os.ReadFile(filepath.Join(dir, "node_modules", sourcePackage, "LICENSE"))
	if err != nil {
		return err
	}
	published, err := runForJSON[map[string]time.Time](dir, "npm", "view", release, "time", "--json")
	if err != nil {
		return err
	}
	if published[version].IsZero() {
		return fmt.Errorf("npm does not say when %s was published", release)
	}
	models, err := runForJSON[[]sourceModel](dir, "node", "--input-type=module", "--eval", printModels)
	if err != nil {
		return err
	}
	table := shipped.Table{
		Date: published[version].UTC().Format(time.DateOnly), Source: sourcePackage + " " + version, License: string(license),
	}
	if table.Models, err = convertModels(models, table.Date); err != nil {
		return err
	}
	return write(path, table)
}

func run(dir, program string, args ...string) ([]byte, error) {
	command := exec.Command(program, args...)
	command.Dir, command.Stderr = dir, os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return output, nil
}

func runForJSON[T any](dir, program string, args ...string) (value T, err error) {
	output, err := run(dir, program, args...)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(output, &value)
	return value, err
}

// write gives each model a line of its own, so that a diff shows which prices have changed.
func write(path string, table shipped.Table) error {
	var text bytes.Buffer
	if err := json.NewEncoder(&text).Encode(table); err != nil {
		return err
	}
	lines := strings.NewReplacer(`{"id":`, "\n"+`{"id":`, `"license":`, "\n"+`"license":`, `"models":`, "\n"+`"models":`)
	return os.WriteFile(path, []byte(lines.Replace(text.String())), 0o644)
}
