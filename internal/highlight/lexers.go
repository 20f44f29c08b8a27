package highlight

import (
	"archive/zip"
	_ "embed"
	"path"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
)

// archive holds chroma's lexers, and `make lexers` writes it. Chroma's own package of them parses them all as a program starts,
// which each command and each sandboxed process would wait for.
//
//go:embed lexers.zip
var archive string

// lexerIndex finds a lexer by a file's name, much faster than chroma's registry does.
type lexerIndex struct {
	// byName has whole names and extensions, as in Makefile and *.go.
	byName map[string]chroma.Lexer
	// byPattern has all other patterns, in order.
	byPattern []patternLexer
}

type patternLexer struct {
	pattern string
	lexer   chroma.Lexer
}

// lexers reads each lexer's header on first use. Its rules are read when a file needs them.
var lexers = sync.OnceValue(func() lexerIndex {
	index, registry := lexerIndex{byName: map[string]chroma.Lexer{}}, chroma.NewLexerRegistry()
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	if err != nil {
		panic(err)
	}
	for _, file := range files.File {
		// One lexer finds another, as HTML's finds that of CSS, through the registry.
		lexer := registry.Register(chroma.MustNewXMLLexer(files, file.Name))
		for _, pattern := range lexer.Config().Filenames {
			if strings.ContainsAny(strings.TrimPrefix(pattern, "*."), "*?[") {
				index.byPattern = append(index.byPattern, patternLexer{pattern, lexer})
			} else if known := index.byName[pattern]; known == nil || (chroma.PrioritisedLexers{lexer, known}).Less(0, 1) {
				index.byName[pattern] = lexer
			}
		}
	}
	return index
})

// lexerFor returns nil for a file of no known language.
func lexerFor(file string) chroma.Lexer {
	index, name := lexers(), path.Base(file)
	for _, key := range []string{name, "*" + path.Ext(name)} {
		if lexer := index.byName[key]; lexer != nil {
			return lexer
		}
	}
	for _, candidate := range index.byPattern {
		if matches, _ := path.Match(candidate.pattern, name); matches {
			return candidate.lexer
		}
	}
	return nil
}
