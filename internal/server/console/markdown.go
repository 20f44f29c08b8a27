package console

import (
	"bytes"
	"html"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/a-h/templ"
	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// maxMarkdownBytes bounds the time spent on rendering hostile Markdown. A longer text is shown as plain text.
const maxMarkdownBytes = 64 << 10

// converter renders Markdown. Its HTML parsers are removed, so a tag is shown as text.
var converter = sync.OnceValue(func() goldmark.Markdown {
	parsers := parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)
	return goldmark.New(goldmark.WithParser(parsers), goldmark.WithExtensions(extension.GFM),
		goldmark.WithRendererOptions(goldhtml.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(imageLinks{}, 1))))
})

func without(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return reflect.TypeOf(p.Value) == reflect.TypeOf(unwanted) })
}

const imageLabel = "image: "

// imageLinks shows an image as a link, since loading one would tell its host who read the page and when.
type imageLinks struct{}

func (imageLinks) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindImage, func(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
		tag := "</a>"
		if entering {
			tag = `<a href="` + html.EscapeString(string(node.(*ast.Image).Destination)) + `">` + imageLabel
		}
		_, err := w.WriteString(tag)
		return ast.WalkContinue, err
	})
}

// sanitizer filters the converter's HTML as a second line of defence. It allows only the elements that the converter produces.
var sanitizer = sync.OnceValue(func() *bluemonday.Policy {
	policy := bluemonday.NewPolicy()
	policy.AllowElements(strings.Fields("p br hr h1 h2 h3 h4 h5 h6 blockquote pre code em strong del ul ol li table thead tbody tr th td")...)
	policy.AllowAttrs("start").Matching(bluemonday.Integer).OnElements("ol")
	policy.AllowAttrs("type").Matching(regexp.MustCompile(`^checkbox$`)).OnElements("input")
	policy.AllowAttrs("checked", "disabled").OnElements("input")
	policy.AllowAttrs("href").OnElements("a")
	return policy.AllowURLSchemes("http", "https", "mailto").RequireNoFollowOnLinks(true).RequireNoReferrerOnLinks(true).
		AddTargetBlankToFullyQualifiedLinks(true)
})

var codeElement = regexp.MustCompile(`<code>[^<]*`)

// markdown renders Markdown as sanitized HTML. It is the only place where text from users or agents becomes HTML.
func markdown(text string) templ.Component {
	var converted bytes.Buffer
	if len(text) > maxMarkdownBytes || converter().Convert([]byte(text), &converted) != nil {
		return code(text)
	}
	// Escape invisible characters only in code elements, which may contain a command that a person is asked to approve.
	// Prose is left alone, since some languages need these characters.
	return templ.Raw(`<div class="prose">` + codeElement.ReplaceAllStringFunc(sanitizer().Sanitize(converted.String()), visible) + `</div>`)
}
