package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi2conv"
	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/textfile"
)

// MaxDocumentBytes is the size of the largest document.
const MaxDocumentBytes = 64 << 20

const maxReferenceHops = 32

// node is an object of the document. Its methods give the zero value for a member that is missing or of another type.
type node map[string]any

func asNode(value any) node {
	members, _ := value.(map[string]any)
	return members
}

func (n node) object(key string) node { return asNode(n[key]) }

func (n node) flag(key string) bool { return n[key] == true }

func (n node) text(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n node) list(key string) []any {
	items, _ := n[key].([]any)
	return items
}

// document is a parsed OpenAPI document. References are followed only when an operation needs them, so a wrong one costs
// only those operations. kin-openapi's loader would refuse the whole document.
type document struct {
	text    string
	root    node
	swagger bool
}

func parse(data []byte) (*document, error) {
	if len(data) > MaxDocumentBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxDocumentBytes>>20)
	}
	text, err := textfile.Decode("it", data)
	if err != nil {
		return nil, err
	}
	var tree any
	if json.Valid([]byte(text)) {
		err = decodeJSON([]byte(text), &tree)
	} else {
		err = decodeYAML(text, &tree)
	}
	if err != nil {
		return nil, err
	}
	d := &document{text: text, root: asNode(tree)}
	d.swagger = strings.HasPrefix(fmt.Sprint(d.root["swagger"]), "2")
	if !d.swagger && !strings.HasPrefix(fmt.Sprint(d.root["openapi"]), "3") {
		return nil, errors.New("it is neither OpenAPI 3 nor Swagger 2")
	}
	return d, nil
}

// decodeJSON keeps each number as it is written.
func decodeJSON(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func decodeYAML(text string, into *any) error {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return err
	}
	keepAsText(&root)
	return root.Decode(into)
}

// keepAsText makes strings of keys, such as the status 200, and of dates, such as an API's version.
func keepAsText(n *yaml.Node) {
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge"
		if child.Kind == yaml.ScalarNode && (isKey || child.Tag == "!!timestamp") {
			child.Tag = "!!str"
		}
		keepAsText(child)
	}
}

// flaw is a problem with a part of the document. mention is a text that stands on that part's line.
type flaw struct{ mention, problem string }

func (f *flaw) Error() string { return f.problem }

// lineOf returns the first line on which a whole path or reference stands, or 0.
func (d *document) lineOf(mention string) int {
	at := regexp.MustCompile(`["'\s]` + regexp.QuoteMeta(mention) + `(["'\s,}]|:\s|$)`).FindStringIndex(d.text)
	if at == nil {
		return 0
	}
	return 1 + strings.Count(d.text[:at[0]+1], "\n")
}

// follow returns the object that a value is, or refers to.
func (d *document) follow(value any) (node, error) {
	var ref string
	for range maxReferenceHops {
		var err error
		if ref = asNode(value).text("$ref"); ref == "" {
			return asNode(value), nil
		}
		if value, err = d.lookup(ref); err != nil {
			return nil, err
		}
	}
	return nil, &flaw{ref, fmt.Sprintf("the reference %.200q leads in a circle", ref)}
}

// lookup returns the value that a reference names.
func (d *document) lookup(ref string) (any, error) {
	if !strings.HasPrefix(ref, "#") {
		return nil, &flaw{ref, fmt.Sprintf("the reference %.200q leads outside the document; bundle the files into one", ref)}
	}
	if d.swagger {
		ref = openapi2conv.FromV3Ref(ref)
	}
	var value any = map[string]any(d.root)
	for _, step := range stepsOf(ref) {
		items, _ := value.([]any)
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(items) {
			value = items[index]
		} else if value = asNode(value)[step]; value == nil {
			return nil, &flaw{ref, fmt.Sprintf("the reference %.200q names nothing", ref)}
		}
	}
	if d.swagger && strings.HasPrefix(ref, "#/definitions/") {
		return convertSwaggerSchema(ref, value)
	}
	return value, nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func stepsOf(ref string) []string {
	steps := strings.Split(strings.TrimPrefix(ref, "#/"), "/")
	for i, step := range steps {
		if plain, err := url.PathUnescape(step); err == nil {
			step = plain
		}
		steps[i] = pointerEscapes.Replace(step)
	}
	return steps
}
