package openapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"mime/multipart"
	"net/textproto"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/jsonx"
)

var errMisplacedFile = errors.New("a workspaceFile must be the body, one of its fields, or an item of one")

// write sets the request's body. raw is the value as the agent wrote it. A form that is left out is sent empty.
func (b *body) write(d *draft, value any, raw json.RawMessage, files map[string][]byte) (err error) {
	members, completed := b.complete(d, value)
	if value == nil && !completed && b.encoding != asForm {
		return nil
	}
	mediaType := b.mediaType
	switch file, isFile := fileIn(value, files); {
	case isFile && b.encoding.isForm():
		return errors.New("the body is a form, so give the file in one of its fields")
	case isFile:
		d.Body, mediaType = files[file.WorkspaceFile], typeOfFile(file, mediaType)
	case b.encoding == asBytes && isNested(value), b.encoding == asText && len(files) > 0:
		return errors.New(`the body is the file itself: give {"workspaceFile": PATH}, or its text`)
	case b.encoding == asText, b.encoding == asBytes:
		d.Body, mediaType = []byte(textOf(value)), typeOfFile(connector.FileArgument{}, mediaType)
	case b.encoding.isForm() && members == nil:
		return errors.New("the body must be an object")
	case b.encoding == asMultipart, len(files) > 0:
		// Some documents declare a file in JSON, where none can be.
		d.Body, mediaType, err = b.multipart(members, files)
	case b.encoding == asForm:
		d.Body = b.form(members)
	default:
		if d.Body = jsonx.Bytes(raw); completed {
			d.Body = jsonx.Bytes(members)
		}
		if strings.Contains(mediaType, "*") {
			mediaType = mediaJSON
		}
	}
	if err == nil && strings.ContainsFunc(mediaType, unicode.IsControl) {
		return errors.New("the content type must hold no control character")
	}
	d.Header.Set(contentTypeHeader, mediaType)
	return err
}

// complete returns a body's members with those that the document and the connection give, and reports whether there were any.
func (b *body) complete(d *draft, value any) (members node, completed bool) {
	if members = asNode(value); value == nil {
		members = node{}
	} else if members == nil {
		return nil, false
	}
	for name, f := range b.fields {
		if _, given := members[name]; !given && value != nil && f.preset != nil {
			members[name], completed = f.preset, true
		}
		if token := credentialIn(d.Header, f.credential); token != "" {
			members[name], completed = token, true
		}
	}
	return members, completed
}

// fieldNamed returns how a form has one of its members. With no style given, an array repeats its name and an object has brackets.
func (b *body) fieldNamed(name string, value any) bodyField {
	f := *cmp.Or(b.fields[name], &bodyField{field: field{name: name}})
	if f.style == "" {
		if f.explode = true; asNode(value) != nil {
			f.style = openapi3.SerializationDeepObject
		}
	}
	return f
}

func (b *body) form(members node) []byte {
	var pairs []pair
	for _, name := range slices.Sorted(maps.Keys(members)) {
		f := b.fieldNamed(name, members[name])
		pairs = append(pairs, f.pairs(members[name], f.escapeQuery)...)
	}
	return []byte(strings.ReplaceAll(encodePairs(pairs, "&"), "%20", "+"))
}

// part is one part of a multipart body.
type part struct {
	name, filename, contentType string
	content                     []byte
}

func (b *body) multipart(members node, files map[string][]byte) (content []byte, mediaType string, err error) {
	if members == nil {
		return nil, "", errMisplacedFile
	}
	var parts []part
	for _, name := range slices.Sorted(maps.Keys(members)) {
		more, err := b.partsOf(name, members[name], files)
		if err != nil {
			return nil, "", err
		}
		parts = append(parts, more...)
	}
	// Servers that stream an upload want the other fields before it.
	slices.SortStableFunc(parts, func(a, b part) int { return min(len(a.filename), 1) - min(len(b.filename), 1) })
	var buffer bytes.Buffer
	writer := multipart.NewWriter(&buffer)
	for _, p := range parts {
		if strings.ContainsFunc(p.name+p.filename+p.contentType, unicode.IsControl) {
			return nil, "", errors.New("the names and content types in the body must hold no control character")
		}
		header := textproto.MIMEHeader{"Content-Disposition": {fmt.Sprintf(`form-data; name="%s"`, quotes.Replace(p.name))}}
		if p.filename != "" {
			header.Set("Content-Disposition", multipart.FileContentDisposition(p.name, p.filename))
		}
		if p.contentType != "" {
			header.Set("Content-Type", p.contentType)
		}
		w, _ := writer.CreatePart(header) // writing to a buffer cannot fail
		_, _ = w.Write(p.content)
	}
	writer.Close()
	if mediaType = mediaMultipart; b.encoding == asMultipart && !strings.Contains(b.mediaType, "*") {
		mediaType, _, _ = strings.Cut(b.mediaType, ";")
	}
	return buffer.Bytes(), mediaType + "; boundary=" + writer.Boundary(), nil
}

var quotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (b *body) partsOf(name string, value any, files map[string][]byte) (parts []part, err error) {
	f, styled := b.fieldNamed(name, value), b.fields[name] != nil && b.fields[name].style != ""
	items, isArray := value.([]any)
	if !isArray || f.asJSON {
		items = []any{value}
	}
	if styled && !f.isFile && len(connector.WorkspaceFiles(value)) == 0 {
		for _, p := range f.pairs(value, unescaped) {
			parts = append(parts, part{name: p.name, content: []byte(p.value)})
		}
		return parts, nil
	}
	for _, item := range items {
		p := part{name: name, content: []byte(textOf(item))}
		switch file, isFile := fileIn(item, files); {
		case item == nil:
			continue
		case isFile:
			p.content, p.contentType = files[file.WorkspaceFile], typeOfFile(file, f.contentType)
			p.filename = cmp.Or(file.Filename, path.Base(file.WorkspaceFile))
		case len(files) > 0 && len(connector.WorkspaceFiles(item)) > 0:
			return nil, errMisplacedFile
		case f.isFile:
			p.filename, p.contentType = name, typeOfFile(connector.FileArgument{}, f.contentType)
		case f.asJSON, isNested(item):
			p.content, p.contentType = jsonx.Bytes(item), cmp.Or(f.contentType, mediaJSON)
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// fileIn reports whether a value names one of the call's files. A tool that takes no file has none, whatever its data looks like.
func fileIn(value any, files map[string][]byte) (connector.FileArgument, bool) {
	file, isFile := connector.FileArgumentOf(value)
	_, isRead := files[file.WorkspaceFile]
	return file, isFile && isRead
}

// typeOfFile returns the content type that the agent gave, or the only one that the document allows, or that of the file's name.
func typeOfFile(file connector.FileArgument, declared string) string {
	if strings.ContainsAny(declared, "*,") {
		declared = ""
	}
	return cmp.Or(file.ContentType, declared, mime.TypeByExtension(path.Ext(cmp.Or(file.Filename, file.WorkspaceFile))), mediaBytes)
}
