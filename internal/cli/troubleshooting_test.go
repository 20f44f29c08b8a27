package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// literalText returns the text of a string literal or of a sum of them, with "%s" for any other operand.
func literalText(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(node.Value); err == nil {
			return text
		}
	case *ast.BinaryExpr:
		if node.Op == token.ADD {
			return literalText(node.X) + literalText(node.Y)
		}
	}
	return "%s"
}

// stringsInCode lists the strings in the product's source, without its tests and their helpers.
func stringsInCode(t *testing.T) (texts []string) {
	t.Helper()
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testenv" || entry.Name() == "testdata":
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if text := literalText(node); text != "%s" {
				texts = append(texts, text)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

func TestTroubleshootingQuotesMessagesOfTheCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	tables := regexp.MustCompile(`(?m)^\| Message \|.*\n.*\n((?:\|.*\n)+)`).FindAllStringSubmatch(string(page), -1)
	if len(tables) == 0 {
		t.Fatal("the page has no table of messages")
	}
	texts := stringsInCode(t)
	for _, table := range tables {
		for row := range strings.Lines(table[1]) {
			message := strings.Trim(strings.Split(row, "|")[1], " `")
			pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(message), "…", ".*"))
			if !slices.ContainsFunc(texts, pattern.MatchString) {
				t.Errorf("no code says %q; correct docs/troubleshooting.md", message)
			}
		}
	}
}
