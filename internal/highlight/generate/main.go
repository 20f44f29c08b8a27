// Command generate writes chroma's lexers into the archive that package highlight embeds.
package main

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FILE")
	}
	archive, err := pack()
	if err == nil {
		err = os.WriteFile(os.Args[1], archive, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// pack leaves out the few lexers that cannot be written as XML.
func pack() ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	all := slices.SortedFunc(slices.Values(lexers.GlobalLexerRegistry.Lexers), func(a, b chroma.Lexer) int {
		return strings.Compare(a.Config().Name, b.Config().Name)
	})
	for i, lexer := range all {
		definition, err := asXML(lexer)
		if err != nil {
			log.Printf("%s is left out: %v", lexer.Config().Name, err)
			continue
		}
		file, err := archive.Create(fmt.Sprintf("%03d.xml", i))
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(definition); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

func asXML(lexer chroma.Lexer) ([]byte, error) {
	// Some lexers, such as Markdown's, only add to one that they embed.
	if field, found := reflect.TypeOf(lexer).Elem().FieldByName("Lexer"); found {
		lexer = reflect.ValueOf(lexer).Elem().FieldByIndex(field.Index).Interface().(chroma.Lexer)
	}
	byRules, isByRules := lexer.(*chroma.RegexLexer)
	if !isByRules {
		return nil, fmt.Errorf("it is a %T", lexer)
	}
	rules, err := byRules.Rules()
	if err != nil {
		return nil, err
	}
	for _, state := range rules {
		for i, rule := range state {
			// A rule that hands its match to Go code, as Go's raw strings do, makes all of it one string.
			if _, err := xml.Marshal(rule); err != nil {
				state[i].Type = chroma.LiteralString
			}
		}
	}
	definition, err := chroma.Marshal(chroma.MustNewLexer(byRules.Config(), func() chroma.Rules { return rules }))
	if err != nil {
		return nil, err
	}
	_, err = chroma.Unmarshal(definition)
	return definition, err
}
