package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheDeploymentsUseCommandsAndSettingsThatExist(t *testing.T) {
	files, _ := filepath.Glob("../../deploy/*/*")
	known, commands := variablesInCode(t), 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, set := range regexp.MustCompile(`(?m)^ *(BELAY_\w+)[:=]`).FindAllStringSubmatch(string(text), -1) {
			if known[set[1]] == "" {
				t.Errorf("%s sets %s, which no code reads", file, set[1])
			}
		}
		for _, list := range regexp.MustCompile(`(?m)^ *(?:command|args): \[(.*)\]$`).FindAllStringSubmatch(string(text), -1) {
			command, flags, err := newRoot().Find(strings.Split(strings.ReplaceAll(list[1], `"`, ""), ", "))
			if err == nil {
				err = command.ParseFlags(flags)
			}
			commands++
			if err != nil || !command.HasParent() || command.Flags().NArg() > 0 {
				t.Errorf("%s runs %s: %v", file, list[1], err)
			}
		}
	}
	if commands != 4 {
		t.Errorf("found %d commands, want a server's and a runner's for Compose and for Kubernetes", commands)
	}
}
