package route_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/route"
)

// The compiler checks a call's types, but not the number of its path parameters. This test does.
func TestEachCallGivesItsRouteTheRightNumberOfParameters(t *testing.T) {
	parameters := map[string]int{}
	declared := regexp.MustCompile(`(?m)^(?:var |\t+)(\w+)(?: +=|:) +\w+\[.*\]\((.*)\),?$`)
	sources, _ := filepath.Glob("*.go")
	for _, name := range sources {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declared.FindAllStringSubmatch(string(text), -1) {
			parameters[match[1]] = strings.Count(match[2], "{") + strings.Count(match[2], "company")
		}
	}
	parameters["ReadSkillFile"] = len(route.ReadSkillFile.Params())
	ownParameters := map[string]int{"IssueDocument": 2, "RoutineDescription": 1}

	called, calls := regexp.MustCompile(`^route\.(?:(\w+)\.)??(\w+)(?:\.Where\(.*\))?\.At$`), 0
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			call, ok := node.(*ast.CallExpr)
			if !ok || call.Ellipsis.IsValid() {
				continue
			}
			if match := called.FindStringSubmatch(types.ExprString(call.Fun)); match != nil {
				calls++
				if want := ownParameters[match[1]] + parameters[match[2]]; len(call.Args) != want {
					t.Errorf("%s: %s takes %d parameters", path, types.ExprString(call), want)
				}
			}
		}
		return nil
	})
	if err != nil || calls < 200 {
		t.Fatalf("found %d calls: %v", calls, err)
	}
}
