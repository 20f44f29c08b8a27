// Package released compares the public interface with golden files. A golden file may grow freely, but may lose something
// only if the changelog gives an upgrade step for it.
package released

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// Update makes tests write their golden files.
var Update = flag.Bool("update", false, "write the golden files and the references")

// Keep fails the test if current breaks something that the golden file promises. -update accepts the break only if the
// changelog has its upgrade step. Keep also fails if current has additions, so that they get recorded.
func Keep[T any](t *testing.T, path string, current any, breaks func(then, now T) []string) {
	t.Helper()
	changelog, err := readChangelog()
	if err != nil {
		t.Fatal(err)
	}
	if err := keep(path, current, breaks, changelog, *Update); err != nil {
		t.Fatal(err)
	}
}

func keep[T any](path string, current any, breaks func(then, now T) []string, changelog string, update bool) error {
	encoded, err := json.MarshalIndent(current, "", " ")
	if err != nil {
		return err
	}
	encoded = append(encoded, '\n')
	golden, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var then, now T
	if err := errors.Join(json.Unmarshal(golden, &then), json.Unmarshal(encoded, &now)); err != nil {
		return err
	}
	if broken := withoutUpgradeStep(breaks(then, now), changelog); len(broken) > 0 {
		return fmt.Errorf("programs written against %s would break:\n`%s`\n"+
			"If that is meant, quote each line in an entry under %q in %s, give the entry an %q step, and run: make generate",
			path, strings.Join(broken, "`\n`"), unreleasedHeading, changelogName, upgradeLabel)
	}
	if update {
		return os.WriteFile(path, encoded, 0o644)
	}
	if !bytes.Equal(golden, encoded) {
		return fmt.Errorf("%s is out of date; run: make generate", path)
	}
	return nil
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
