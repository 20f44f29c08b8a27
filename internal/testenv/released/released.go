// Package released holds the public surface to golden files, which may grow and never shrink.
package released

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// Update makes tests write their golden files.
var Update = flag.Bool("update", false, "write the golden files and the references")

// Keep fails if current breaks what the golden file promised, and -update does not get past that.
// It also fails if current has more, so that an addition becomes a promise too.
func Keep[T any](t *testing.T, path string, current any, breaks func(then, now T) []string) {
	t.Helper()
	encoded, err := json.MarshalIndent(current, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	encoded = append(encoded, '\n')
	golden, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if broken := breaks(decode[T](t, golden), decode[T](t, encoded)); len(broken) > 0 {
		slices.Sort(broken)
		t.Fatalf("programs written against %s would break:\n%s", path, strings.Join(broken, "\n"))
	}
	if *Update {
		if err := os.WriteFile(path, encoded, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(golden, encoded) {
		t.Errorf("%s is out of date; run: make generate", path)
	}
}

func decode[T any](t *testing.T, encoded []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(encoded, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// Names lists the names that each thing has, such as a command's flags.
type Names map[string][]string

// NamesBreak finds the things and the names that are gone.
func NamesBreak(then, now Names) []string {
	return each("", then, now, func(at string, then, now []string) (broken []string) {
		for _, name := range then {
			if !slices.Contains(now, name) {
				broken = append(broken, at+" has lost "+name)
			}
		}
		return broken
	})
}

// each compares the entries that both maps have, and names those that are gone.
func each[T any](at string, then, now map[string]T, compare func(at string, then, now T) []string) (broken []string) {
	for _, key := range slices.Sorted(maps.Keys(then)) {
		below := strings.TrimSpace(at + " " + key)
		if kept, found := now[key]; found {
			broken = append(broken, compare(below, then[key], kept)...)
		} else {
			broken = append(broken, below+" is gone")
		}
	}
	return broken
}
