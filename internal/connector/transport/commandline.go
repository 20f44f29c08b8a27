package transport

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector"
)

// maxArgBytes is the size limit of one command-line argument. It is below Linux's own limit.
const maxArgBytes = 100 << 10

// commandLine converts a tool call's JSON arguments to a command line and stdin. The order is the command's fixed arguments,
// then flags, then positional values.
func commandLine(command connector.Command, raw json.RawMessage) (args []string, stdin string, err error) {
	var known, positional []string
	for _, p := range command.Parameters {
		known = append(known, p.Name)
	}
	arguments, err := readArguments(raw, known)
	if err != nil {
		return nil, "", err
	}
	args = slices.Clone(command.Args)
	skipped := ""
	for _, p := range command.Parameters {
		value, given := arguments[p.Name]
		if !given {
			if p.Required {
				return nil, "", refused("the argument %q is required", p.Name)
			} else if p.Flag == "" && !p.Stdin {
				skipped = p.Name
			}
			continue
		}
		words, err := wordsOf(p, value)
		if err != nil {
			return nil, "", err
		}
		if p.Stdin {
			stdin += strings.Join(words, "\n")
			continue
		}
		for _, word := range words {
			dashed := strings.HasPrefix(word, "-")
			switch {
			case strings.ContainsRune(word, 0), len(word) > maxArgBytes:
				return nil, "", refused("the argument %q must be at most 100 KiB, with no NUL character", p.Name)
			case dashed && strings.HasPrefix(p.Flag, "--"):
				args = append(args, p.Flag+"="+word)
			case dashed:
				return nil, "", refused("the argument %q must not start with a hyphen, since it would pass for a flag", p.Name)
			case p.Flag == "" && skipped != "":
				return nil, "", refused("the argument %q needs %q too, whose place it would take", p.Name, skipped)
			case p.Flag == "":
				positional = append(positional, word)
			case p.Type != "boolean":
				args = append(args, p.Flag, word)
			case word == "true":
				args = append(args, p.Flag)
			}
		}
	}
	return append(args, positional...), stdin, nil
}

var spellings = map[string]*regexp.Regexp{
	"string":  regexp.MustCompile(`^"`),
	"strings": regexp.MustCompile(`^"`),
	"integer": regexp.MustCompile(`^-?[0-9]+$`),
	"number":  regexp.MustCompile(`^-?[0-9]`),
	"boolean": regexp.MustCompile(`^(true|false)$`),
}

// wordsOf validates a value against its parameter's declaration, and returns it as strings: one for a scalar, or one for
// each item of an array.
func wordsOf(p connector.Parameter, value json.RawMessage) (words []string, err error) {
	items := []json.RawMessage{value}
	if p.Type == "strings" {
		if items = nil; json.Unmarshal(value, &items) != nil {
			return nil, refused("the argument %q must be an array of strings", p.Name)
		}
	}
	for _, item := range items {
		if spelling := spellings[p.Type]; spelling == nil || !spelling.Match(item) {
			return nil, refused("the argument %q must be of the type %s", p.Name, p.Type)
		}
		word, _ := scalar(item)
		if len(p.Enum) > 0 && !slices.Contains(p.Enum, word) {
			return nil, refused("the argument %q must be one of %q", p.Name, p.Enum)
		}
		if matches, _ := regexp.MatchString(p.Pattern, word); !matches {
			return nil, refused("the argument %q must match %s", p.Name, p.Pattern)
		}
		words = append(words, word)
	}
	return words, nil
}
