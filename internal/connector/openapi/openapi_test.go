package openapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/connector"
)

const openAPI3 = "openapi: 3.0.3\ninfo: {title: t, version: '1'}\n"

// service is a document, read for a connection.
type service struct {
	*testing.T
	*API
	header http.Header
	files  map[string][]byte
}

func connect(t *testing.T, address, document string, headers ...string) service {
	t.Helper()
	base, _ := url.Parse(cmp.Or(address, "https://api.example.com"))
	s, connection := service{T: t, header: http.Header{}}, Connection{URL: base}
	for pair := range slices.Chunk(headers, 2) {
		s.header.Set(pair[0], pair[1])
		connection.Headers = append(connection.Headers, pair[0])
	}
	var err error
	if s.API, err = Read([]byte(document), connection, 1<<20); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s service) tool(name string) *Operation {
	s.Helper()
	at := slices.IndexFunc(s.Operations, func(op *Operation) bool { return op.Name == name })
	if at < 0 {
		s.Fatalf("no tool %s; skipped: %v", name, s.Skipped)
	}
	return s.Operations[at]
}

func (s service) try(name, arguments string) (Request, error) {
	s.Helper()
	return s.tool(name).Request(connector.Call{Arguments: json.RawMessage(arguments), Files: s.files}, s.header)
}

func (s service) call(name, arguments string) Request {
	s.Helper()
	request, err := s.try(name, arguments)
	if err != nil {
		s.Fatalf("%s %s: %v", name, arguments, err)
	}
	return request
}

func (s service) refuses(name, arguments, mention string) {
	s.Helper()
	if request, err := s.try(name, arguments); err == nil || !strings.Contains(err.Error(), mention) {
		s.Errorf("%s %s: got %v, %v; want an error with %q", name, arguments, request.URL, err, mention)
	}
}

func (s service) equal(got any, want string) {
	s.Helper()
	if data, ok := got.([]byte); ok {
		got = string(data)
	}
	if fmt.Sprint(got) != want {
		s.Errorf("got  %v\nwant %s", got, want)
	}
}

// arguments lists a tool's arguments, with a star for each that is required.
func (s service) arguments(name string) (names []string) {
	var schema connector.ObjectSchema[any]
	if err := json.Unmarshal(s.tool(name).InputSchema, &schema); err != nil {
		s.Fatal(err)
	}
	for name := range schema.Properties {
		if slices.Contains(schema.Required, name) {
			name += "*"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func (s service) parts(request Request) (parts []string) {
	_, parameters, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	reader := multipart.NewReader(bytes.NewReader(request.Body), parameters["boundary"])
	for part, err := reader.NextPart(); err == nil; part, err = reader.NextPart() {
		content, _ := io.ReadAll(part)
		parts = append(parts, fmt.Sprintf("%s|%s|%s|%s", part.FormName(), part.FileName(), part.Header.Get("Content-Type"), content))
	}
	return parts
}

func TestEachParameterStyle(t *testing.T) {
	const scalar, array, object = `"a b"`, `["a,1","b"]`, `{"R":1,"G":2}`
	for _, c := range []struct{ declared, value, want string }{
		{"in: path", array, "/x/a%2C1,b"},
		{"in: path", object, "/x/G,2,R,1"},
		{"in: path, explode: true", object, "/x/G=2,R=1"},
		{"in: path, style: label", scalar, "/x/.a%20b"},
		{"in: path, style: label, explode: true", array, "/x/.a%2C1.b"},
		{"in: path, style: matrix", array, "/x/;v=a%2C1,b"},
		{"in: path, style: matrix, explode: true", array, "/x/;v=a%2C1;v=b"},
		{"in: path, style: matrix, explode: true", object, "/x/;G=2;R=1"},
		{"in: query", array, "/x?v=a%2C1&v=b"},
		{"in: query", object, "/x?G=2&R=1"},
		{"in: query", "9007199254740993", "/x?v=9007199254740993"},
		{"in: query, explode: false", array, "/x?v=a%2C1,b"},
		{"in: query, style: spaceDelimited", array, "/x?v=a%2C1%20b"},
		{"in: query, style: pipeDelimited", array, "/x?v=a%2C1%7Cb"},
		{"in: query, style: deepObject", `{"a":{"gt":1},"b":["c"]}`, "/x?v%5Ba%5D%5Bgt%5D=1&v%5Bb%5D%5B0%5D=c"},
		{"in: query, allowReserved: true", `"a/b:c&d=e#"`, "/x?v=a/b:c%26d%3De%23"},
		{"in: query, content: {application/json: {}}", `{"a":"<"}`, "/x?v=%7B%22a%22%3A%22%3C%22%7D"},
		{"in: header", object, "/xG,2,R,1"},
		{"in: cookie", `"a; b"`, "/xv=a%3B%20b"},
	} {
		path := "/x"
		if strings.Contains(c.declared, "path") {
			path = "/x/{v}"
		}
		s := connect(t, "", openAPI3+"paths: {'"+path+"': {get: {operationId: x, parameters: [{name: v, "+c.declared+"}]}}}")
		request := s.call("x", `{"v":`+c.value+`}`)
		s.equal(request.URL.RequestURI()+request.Header.Get("V")+request.Header.Get("Cookie"), c.want)
	}
}

func TestAPathParameterWithSlashes(t *testing.T) {
	s := connect(t, "", openAPI3+`paths:
  /projects/{id}:
    get: {operationId: project, parameters: [{name: id, in: path, description: The ID or URL-encoded path}]}
  /projects/{id}/variables: {get: {operationId: variables}}
  /contents/{path}:
    get: {operationId: content, parameters: [{name: path, in: path, x-multi-segment: true}]}
  /contents/{path}/raw: {get: {}}
  /v1/{+name}: {get: {operationId: named}}
  /v1/latest: {put: {}}
  /v1/{base}...{head}: {get: {}}
  /v1/{name}:cancel: {get: {}}
  /users({id})/(-/)search: {get: {operationId: search}}
`)
	s.equal(s.call("search", `{"id":1}`).URL.RequestURI(), "/users(1)/-/search")
	s.equal(s.call("named", `{"name":"latest"}`).URL.RequestURI(), "/v1/latest")
	s.equal(s.call("named", `{"name":"main...dev"}`).URL.RequestURI(), "/v1/main...dev")
	s.refuses("named", `{"name":"a:cancel"}`, "another operation")
	s.equal(s.call("project", `{"id":"group/app"}`).URL.RequestURI(), "/projects/group%2Fapp")
	s.equal(s.call("project", `{"id":"group%2Fapp"}`).URL.RequestURI(), "/projects/group%2Fapp")
	s.equal(s.call("variables", `{"id":"50%2F"}`).URL.RequestURI(), "/projects/50%252F/variables")
	s.equal(s.call("content", `{"path":"src/my main.go"}`).URL.RequestURI(), "/contents/src/my%20main.go")
	s.equal(s.call("content", `{"path":".github/x"}`).URL.RequestURI(), "/contents/.github/x")
	s.equal(s.call("named", `{"name":"a/b"}`).URL.RequestURI(), "/v1/a/b")
	for _, id := range []string{"7/variables", "7//variables/", "7%2Fvariables"} {
		s.refuses("project", `{"id":"`+id+`"}`, "another operation")
	}
	s.refuses("content", `{"path":"a/raw"}`, "another operation")
	for _, id := range []string{"a/../b", "%2E%2E", "a/..;x/b", "./a"} {
		s.refuses("project", `{"id":"`+id+`"}`, "segment")
	}
	s.refuses("project", `{"id":"/"}`, "empty")
	s.equal(s.call("content", `{"path":""}`).URL.RequestURI(), "/contents/")
}

func TestAnExplodedObjectSetsNoOtherParameter(t *testing.T) {
	s := connect(t, "https://api.example.com?key=own", openAPI3+`paths: {/x: {get: {operationId: x, parameters: [
  {name: filter, in: query}, {name: role, in: query, schema: {type: string}}, {name: session, in: cookie}]}}}`, "Cookie", "session=own")
	for _, arguments := range []string{`{"filter":{"Role":1}}`, `{"filter":{"key":1}}`, `{"filter":{"_method":"PUT"}}`, `{"session":"x"}`} {
		s.refuses("x", arguments, "must not set")
	}
	s.refuses("x", `{"role":{"a":1}}`, "must not be an object")
}

func TestFormsAndFiles(t *testing.T) {
	s := connect(t, "", openAPI3+`paths:
  /charge:
    get: {operationId: read, requestBody: {content: {application/x-www-form-urlencoded: {schema: {type: object, properties: {}}}}}}
    post:
      operationId: charge
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {items: {}, expand: {}, ids: {}, rule: {}, tags: {}}}
            encoding: {expand: {style: deepObject, explode: true}, ids: {explode: false}, rule: {contentType: application/json}}
  /upload:
    post:
      operationId: upload
      requestBody:
        content:
          application/json: {schema: {properties: {title: {}}}}
          multipart/form-data: {schema: {properties: {about: {}, file: {type: array, items: {type: string, format: binary}}}}}
    put: {operationId: raw, requestBody: {content: {'*/*': {schema: {type: string, format: binary}}}}}
    patch: {operationId: xml, requestBody: {content: {application/xml: {schema: {type: object}}}}}
`)
	form, _ := url.QueryUnescape(string(s.call("charge",
		`{"body":{"items":[{"price":"p"}],"expand":["a"],"ids":[1,2],"rule":{"a":1},"tags":["x","y"],`+
			`"o":{},"m":{"list":[]},"n":{"m":null}}}`).Body))
	s.equal(form, `expand[0]=a&ids=1,2&items[0][price]=p&m[list]=&n[m]=&rule={"a":1}&tags=x&tags=y`)
	s.equal(s.arguments("read"), "[]")
	s.equal(s.call("charge", "").Header.Get("Content-Type"), mediaForm)
	s.equal(s.call("xml", `{"body":"<a/>"}`).Body, "<a/>")

	s.files = map[string][]byte{"out/a.png": []byte("\x89PNG")}
	s.equal(s.parts(s.call("upload", `{"body":{"file":[{"workspaceFile":"out/a.png"},"typed"],"about":{"a":1},"z":2}}`)),
		"[about||application/json|{\"a\":1} z|||2 file|a.png|image/png|\x89PNG file|file|application/octet-stream|typed]")
	raw := s.call("raw", `{"body":{"workspaceFile":"out/a.png"}}`)
	s.equal(raw.Header.Get("Content-Type")+" "+string(raw.Body), "image/png \x89PNG")
	s.refuses("raw", `{"body":{"file":{"workspaceFile":"out/a.png"}}}`, "the file itself")
	s.equal([]bool{s.tool("raw").TakesFiles, s.tool("upload").TakesFiles, s.tool("charge").TakesFiles}, "[true true false]")
	s.refuses("upload", `{"body":{"about":{"in":{"workspaceFile":"out/a.png"}}}}`, "one of its fields")
	s.refuses("upload", `{"body":{"file":{"workspaceFile":"out/a.png","filename":"a\r\nb"}}}`, "control character")
}

func TestWhatTheDocumentFixesIsSent(t *testing.T) {
	s := connect(t, "", openAPI3+`servers: [{url: 'https://api.example.com/{v}', variables: {v: {default: v2}}}]
paths:
  '/x?action=run#again':
    post:
      operationId: x
      parameters:
        - {name: api-version, in: query, required: true, schema: {enum: [2024-01-02]}}
        - {name: limit, in: query, required: true, schema: {default: 5}}
        - {name: sort, in: query, schema: {default: name}}
        - {name: Edition, in: header, schema: {default: two}}
      requestBody:
        content: {application/json: {schema: {allOf: [{required: [kind], properties: {kind: {enum: [job]}, size: {default: 1}}}]}}}
      responses: {200: {content: {application/vnd.api+json: {}}}}
`)
	s.equal(s.arguments("x"), "[Edition body limit sort]")
	request := s.call("x", `{"body":{}}`)
	s.equal([]any{request.URL, request.Header.Get("Edition"), request.Header.Get("Accept"), string(request.Body)},
		`[https://api.example.com/v2/x?action=run&api-version=2024-01-02&limit=5 two application/vnd.api+json, */*;q=0.5 {"kind":"job"}]`)
}

func TestTheAgentChoosesAmongMediaTypes(t *testing.T) {
	s := connect(t, "", openAPI3+`paths:
  /x:
    patch:
      operationId: x
      parameters: [{name: accept, in: header, schema: {enum: [text/csv, application/json]}}]
      requestBody: {content: {application/json-patch+json: {}, application/merge-patch+json: {}}}
`)
	plain := s.call("x", `{"body":{"workspaceFile":"only data"}}`)
	s.equal(plain.Header.Get("Content-Type")+string(plain.Body), `application/merge-patch+json{"workspaceFile":"only data"}`)
	s.equal(s.call("x", `{"body":[],"Accept":"text/csv","Content-Type":"application/json-patch+json"}`).Header,
		"map[Accept:[text/csv] Content-Type:[application/json-patch+json]]")
	s.refuses("x", `{"body":[],"Content-Type":"text/html"}`, "one of")
}

func TestAnOperationMayHaveItsOwnServer(t *testing.T) {
	document := openAPI3 + `servers: [{url: 'https://api.example.com/2'}]
paths:
  /files: {post: {operationId: upload, servers: [{url: 'https://upload.example.com/api'}]}}
  /away: {post: {operationId: away, servers: [{url: 'https://example.net'}]}}
  /plain: {post: {operationId: plain, servers: [{url: 'http://upload.example.com'}]}}
`
	s := connect(t, "https://api.example.com/2", document)
	s.equal(s.call("upload", "").URL, "https://upload.example.com/api/files")
	s.equal(len(s.Operations), "1")
	s.equal(s.Skipped[0], "{away at line 6 of the document, it is served by example.net, which is not given the credential; "+
		"add a connection for that host}")
	// Another installation's credential never goes to the vendor.
	s.equal(connect(t, "https://git.example.org/api", document).call("upload", "").URL, "https://git.example.org/api/files")
	s.equal(sameDomain("a.github.io", "b.github.io") || sameDomain("10.0.0.1", "11.0.0.1"), "false")
}

func TestTheConnectionsCredentialIsNotAskedOfTheAgent(t *testing.T) {
	s := connect(t, "", `{"swagger":"2.0","paths":{
"/a":{"get":{"operationId":"a","parameters":[{"name":"token","in":"header","required":true,"type":"string"},
  {"name":"X-Team","in":"header","required":true,"type":"string"}]}},
"/b":{"get":{"operationId":"b","parameters":[{"name":"token","in":"query","required":true,"type":"string"}]}},
"/c":{"post":{"operationId":"c","parameters":[{"name":"token","in":"formData","required":true,"type":"string"}]}}}}`,
		"Authorization", "Bearer invented", "X-Team", "7")
	s.equal([]any{s.arguments("a"), s.arguments("b"), s.arguments("c"), bytes.Contains(s.tool("c").InputSchema, []byte("token"))},
		"[[] [] [body] false]")
	s.equal(s.call("a", `{"X-Team":"8"}`).Header,
		"map[Accept:[application/json, */*;q=0.5] Authorization:[Bearer invented] Token:[invented] X-Team:[7]]")
	s.equal(s.call("b", "").URL, "https://api.example.com/b")
	s.equal(s.call("c", "").Body, "token=invented")

	s = connect(t, "", openAPI3+`components: {securitySchemes: {k: {type: apiKey, in: query, name: api_key}}}
paths: {/a: {get: {operationId: a, parameters: [{name: api_key, in: query, required: true}]}}, /b: {get: {}},
  /check: {get: {operationId: check, parameters: [{name: token, in: query, required: true}]}}}`, "api_key", "a&b", "Authorization", "x")
	s.equal(s.call("a", "").URL.RawQuery, "api_key=a%26b")
	s.equal(s.arguments("check"), "[token*]")
}

func TestSwagger2IsConverted(t *testing.T) {
	s := connect(t, "", `swagger: 2.0
host: api.example.com
basePath: /api
parameters: {ids: {name: ids, in: query, type: array, items: {type: integer}}}
definitions: {Pet: {properties: {tag: {type: string, x-nullable: true}, kin: {$ref: '#/definitions/Pet'}}}}
paths:
  /pets:
    get: {operationId: list, parameters: [{$ref: '#/parameters/ids'}, {name: t, in: query, type: array, collectionFormat: multi}]}
    put: {operationId: save, parameters: [{name: pet, in: body, schema: {$ref: '#/definitions/Pet'}}]}
    post:
      operationId: photo
      consumes: [application/json]
      parameters: [{name: file, in: formData, type: file, required: true}, {name: tags, in: formData, type: array, collectionFormat: pipes}]
`)
	s.equal(s.call("list", `{"ids":[1,2],"t":["a","b"]}`).URL, "https://api.example.com/api/pets?ids=1,2&t=a&t=b")
	s.equal([]byte(s.tool("save").InputSchema), `{"type":"object","properties":{"body":{"$ref":"#/$defs/Pet"}},"additionalProperties":false,`+
		`"$defs":{"Pet":{"properties":{"kin":{"$ref":"#/$defs/Pet"},"tag":{"type":["string","null"]}}}}}`)
	s.files = map[string][]byte{"a": []byte("x")}
	s.equal(s.arguments("photo"), "[body*]")
	s.equal(s.parts(s.call("photo", `{"body":{"file":{"workspaceFile":"a"},"tags":[1,2]}}`)), "[tags|||1|2 file|a|application/octet-stream|x]")
}

func TestAWrongReferenceCostsOnlyWhatNeedsIt(t *testing.T) {
	s := connect(t, "", openAPI3+`paths:
  /a:
    get: {operationId: answer, responses: {200: {$ref: '#/components/responses/Gone'}}}
    put: {operationId: nested, requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Outer'}}}}}
    post: {operationId: outside, parameters: [{$ref: 'common.yaml#/page'}]}
    patch: {operationId: circle, requestBody: {$ref: '#/components/requestBodies/Loop'}}
  /b: {$ref: b.yaml}
components:
  requestBodies: {Loop: {$ref: '#/components/requestBodies/Loop'}}
  schemas:
    Outer: {items: {$ref: '#/components/schemas/Out'}}
`)
	s.equal([]any{len(s.Operations), s.Operations[0].Name}, "[1 answer]")
	s.equal(s.Skipped, `[{circle at line 8 of the document, the reference "#/components/requestBodies/Loop" leads in a circle} `+
		`{outside at line 7 of the document, the reference "common.yaml#/page" leads outside the document; bundle the files into one} `+
		`{/b at line 9 of the document, the reference "b.yaml" leads outside the document; bundle the files into one} `+
		`{nested at line 13 of the document, the reference "#/components/schemas/Out" names nothing}]`)
}

func TestDistantSchemasAreLeftOutBeforeToolsAre(t *testing.T) {
	var document strings.Builder
	document.WriteString(openAPI3 + "components: {schemas: {Near: {items: {$ref: '#/components/schemas/Far'}}, " +
		"Far: {description: " + strings.Repeat("x", 100<<10) + "}}}\npaths:\n")
	for i := range 20 {
		fmt.Fprintf(&document, "  /%d: {put: {requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Near'}}}}}}\n", i)
	}
	s := connect(t, "", document.String())
	schema := string(s.tool("put_7").InputSchema)
	s.equal([]any{len(s.Operations), strings.Contains(schema, `"Near":{"items"`), strings.Contains(schema, "left out")}, "[20 true true]")
}

func TestPagingAndRedirectHeadersArePassedOn(t *testing.T) {
	s := connect(t, "", openAPI3+"paths: {/a: {get: {operationId: a, responses: {200: {headers: {X-Left: {}, Set-Cookie: {}}}}}}}")
	s.equal(s.tool("a").ResponseHeaders(http.Header{
		"Link": {"<a>", "<b>"}, "Location": {"/c"}, "X-Next-Page": {"2"}, "X-Left": {"9"}, "Set-Cookie": {"s"}, "Server": {"x"},
	}), "map[Link:<a>, <b> Location:/c X-Left:9 X-Next-Page:2]")
}

func FuzzAnyDocumentIsReadOrRefused(f *testing.F) {
	f.Add(openAPI3+"paths: {'/a/{b}{c}': {put: {parameters: [{name: b, in: path}], requestBody: {content: {multipart/form-data: {}}}}}}",
		`{"b":"x/y","c":[1],"body":{"a":[{}]}}`)
	f.Add(`{"swagger":"2.0","paths":{"/a":{"post":{"parameters":[{"name":"token","in":"formData","type":"array"}]}}}}`, `{}`)
	f.Fuzz(func(t *testing.T, document, arguments string) {
		base := &url.URL{Scheme: "https", Host: "example"}
		api, err := Read([]byte(document), Connection{URL: base, Headers: []string{"Authorization"}}, 1<<20)
		if err != nil {
			return
		}
		for _, op := range api.Operations {
			if request, err := op.Request(connector.Call{Arguments: []byte(arguments)}, http.Header{}); err == nil &&
				!strings.EqualFold(request.URL.Host, base.Host) {
				t.Errorf("%s goes to %s", op.Name, request.URL)
			}
		}
	})
}
