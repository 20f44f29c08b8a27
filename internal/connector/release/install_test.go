package release

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

func (b bench) saved(name string, data []byte) string {
	path := filepath.Join(b.TempDir(), name)
	b.write(path, string(data))
	return path
}

func (b bench) zipped(name string, content files) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for path, text := range content {
		file, err := archive.Create(path)
		b.must(err)
		_, err = io.WriteString(file, text)
		b.must(err)
	}
	b.must(archive.Close())
	return b.saved(name, out.Bytes())
}

// tarred makes a tar archive with the files under folder, followed by the extra headers, which have no content.
func (b bench) tarred(folder string, content files, more ...tar.Header) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, path := range slices.Sorted(maps.Keys(content)) {
		text := content[path]
		b.must(archive.WriteHeader(&tar.Header{Name: folder + path, Size: int64(len(text)), Mode: 0o644}))
		_, err := io.WriteString(archive, text)
		b.must(err)
	}
	for _, header := range more {
		b.must(archive.WriteHeader(&header))
	}
	_ = archive.Close() // an entry may declare more than it has
	b.must(zipped.Close())
	return out.Bytes()
}

func TestAFolderAndItsArchivesAreOneRelease(t *testing.T) {
	b := newBench(t)
	content := script(Binary, hello, "")
	digest, err := DigestOf(t.Context(), b.folder(content))
	b.must(err)
	for _, source := range []string{b.folder(content), b.zipped("a.zip", content), b.saved("a.tgz", b.tarred("sample-1.0/", content))} {
		p, err := b.try(Request{Source: source, Digest: "sha256:" + digest})
		b.must(err)
		b.prints(p, plainly, "hello")
	}
	content["lib/dependency.txt"] = "another"
	b.refuses(Request{Source: b.folder(content), Digest: digest}, fault.Invalid, "not the one that you pinned")
}

func TestAHostileArchiveChangesNothing(t *testing.T) {
	b := newBench(t)
	content := script(Binary, hello, "")
	p := b.install(b.folder(content))
	link := func(name, target string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
	}
	for says, entries := range map[string][]tar.Header{
		`"../../../escaped"`: {{Name: "../../../escaped"}},
		b.user + "/absolute": {{Name: b.user + "/absolute"}},
		"leads outside":      {link("out", b.user)},
		"both as a folder":   {link("out", b.user), {Name: "out/through"}},
		"back to itself":     {link("lib/loop", "..")},
		"hard link":          {{Name: "hard", Typeflag: tar.TypeLink, Linkname: "nothing"}},
		"a device":           {{Name: "pipe", Typeflag: tar.TypeFifo}},
	} {
		b.refuses(Request{Source: b.saved("a.tgz", b.tarred("", content, entries...))}, fault.Invalid, says)
	}
	b.refuses(Request{Source: b.saved("a.tgz", b.tarred("", content, tar.Header{Name: "bomb", Size: 1 << 40}))}, fault.TooLarge, "512 MiB")
	repeated := []tar.Header{}
	for i := range 600 {
		repeated = append(repeated, link(strings.Repeat("l", i%200+1)+string(rune('a'+i/200)), "big"))
	}
	b.refuses(Request{
		Source: b.saved("a.tgz", b.tarred("", files{"big": strings.Repeat("x", 1<<20)}, repeated...)),
	}, fault.TooLarge, "links repeat")
	b.refuses(Request{Source: b.saved("a.tgz", b.tarred("", content)[:100])}, fault.Invalid, "cut short")
	b.refuses(Request{Source: b.zipped("a.mcpb", files{`..\escaped`: "x"})}, fault.Invalid, "refused")
	b.refuses(Request{Source: b.zipped("a.zip", files{"readme": "x"})}, fault.Invalid, "has neither")
	b.refuses(Request{Source: "relative/folder"}, fault.Invalid, "absolute path")
	b.prints(p, plainly, "hello")
}

func TestASignatureIsCheckedWhenPresentOrRequired(t *testing.T) {
	b := newBench(t)
	public, private, err := NewKey()
	b.must(err)
	stranger, _, err := NewKey()
	b.must(err)
	keys, content := []Key{{"stranger", stranger}, {"maker", public}}, script(Binary, hello, "")
	archive := b.zipped("a.zip", content)
	digest, err := DigestOf(t.Context(), archive)
	b.must(err)
	signature, err := Sign(private, digest)
	b.must(err)
	b.refuses(Request{Source: archive, Keys: keys, RequireSignature: true}, fault.Invalid, digest+" has no signature")

	unsigned := b.folder(content)
	b.write(archive+".sig", signature+"\r\n")
	content[SignatureFile] = signature
	for _, q := range []Request{
		{Source: archive}, {Source: b.folder(content)}, {Source: b.zipped("a.zip", content)}, {Source: unsigned, Signature: signature},
	} {
		q.Keys = keys[:1]
		b.refuses(q, fault.Invalid, "fits no trusted key")
		q.Keys, q.RequireSignature = keys, true
		if p, err := b.try(q); err != nil || p.Release.SignedBy != "maker" {
			t.Errorf("%s: signed by %q, %v", q.Source, p.Release.SignedBy, err)
		}
	}
	for _, bad := range []string{"", "not base64", signature[4:]} {
		content[SignatureFile] = bad
		b.refuses(Request{Source: b.folder(content), Keys: keys}, fault.Invalid, "fits no trusted key")
	}
	content[SignatureFile], content["main"] = signature, hello+"#"
	b.refuses(Request{Source: b.folder(content), Keys: keys}, fault.Invalid, "fits no trusted key")
}

func TestAManifestsMistakesAreNamed(t *testing.T) {
	b := newBench(t)
	cli := func(command string) string { return "cli: {entry: main, commands: [" + command + "]}" }
	for more, says := range map[string]string{
		"grants: [network]":                        `belay-connector.yaml:5: unknown key "grants"`,
		"settings:\n  - name: A\n    requird: yes": `belay-connector.yaml:7: unknown key "requird"`,
		"permissions: network":                     "belay-connector.yaml:5: a value of the kind str does not fit",
		"key: again":                               "belay-connector.yaml:5: ",
		"---\npermissions: [home]":                 "more than one document",
		"permissions: [networking]":                `"networking" is not a permission`,
		"permissions: ['network:70000']":           "needs a port",
		"permissions: ['files.read:notes']":        "needs a path",
		"permissions: [files.write]":               "needs a path",
		"permissions: ['files.read:~/.belay/x']":   "inside BELAY_HOME",
		"settings: [{name: A}, {name: A}]":         "declared twice",
		"settings: [{name: 'A=B'}]":                "cannot name a setting",
		"settings: [{name: A, secret: true}]\ncli: {entry: main, args: " +
			"['-k${settings.A}'], commands: [{name: a, risk: read}]}": "where agents could read it",
		cli(""):          "needs commands",
		cli("{name: a}"): "risk must be",
		cli("{name: a, risk: read, parameters: [{name: b, type: text}]}"):                 "the type of",
		cli("{name: a, risk: read, parameters: [{name: b, type: string, pattern: '('}]}"): "the pattern of",
	} {
		b.refuses(Request{Source: b.folder(script(Binary, hello, more))}, fault.Invalid, says)
	}
	b.refuses(Request{Source: b.folder(script("ruby", hello, ""))}, fault.Invalid, "not supported")

	content := script(Binary, hello, "")
	content[ManifestFile] = "\uFEFF" + strings.ReplaceAll(content[ManifestFile], "\n", "\r\n")
	if r := b.install(b.folder(content)).Release; r.Key != "sample" || r.Version != "1.0.0" {
		t.Errorf("a manifest from Windows gave %+v", r)
	}
}

func TestAScopeCountsAsItsNameAndALongerNameDoesNot(t *testing.T) {
	if !Holds([]string{"network:443"}, "network") || !Holds([]string{"home"}, "home") ||
		Holds([]string{"networking", "network.all"}, "network") {
		t.Error("permissions are matched wrongly")
	}
}

func TestAnMCPBundleGetsItsUserConfig(t *testing.T) {
	b := newNodeBench(t)
	p := b.install(b.zipped("notes.mcpb", files{
		"manifest.json": "\uFEFF" + `{"manifest_version": "0.3", "name": "My Notes", "version": "2.0.0", "author": {"name": "A"},
			"compatibility": {"runtimes": {"node": ">=16.0.0"}},
			"server": {"type": "node", "entry_point": "server/index.js", "mcp_config": {"command": "node",
				"args": ["--no-warnings", "${__dirname}/server/index.js", "${user_config.folders}", "${user_config.unset}", "--max=${user_config.max}"],
				"env": {"KEY": "Bearer ${user_config.api_key}", "DATA": "${__dirname}${/}data.txt"}}},
			"user_config": {"api_key": {"type": "string", "required": true, "sensitive": true}, "max": {"type": "number", "default": 10},
				"unset": {"type": "string"}, "folders": {"type": "directory", "multiple": true, "default": ["/a", "/b c"]}}}`,
		"server/index.js": `console.log([...process.execArgv, ...process.argv.slice(2), ` +
			`process.env.KEY, require("fs").readFileSync(process.env.DATA)].join("|"))`,
		"data.txt": "data",
	}))
	if r := p.Release; r.Key != "My-Notes" || r.Needs.Version != ">=16.0.0" || !r.Settings[0].Secret {
		t.Errorf("the release is %+v", r)
	}
	b.prints(p, connector.Launch{Settings: files{"api_key": "k"}}, "--no-warnings|/a|/b c|--max=10|Bearer k|data")
	b.prints(p, connector.Launch{
		Settings: files{"api_key": "${HOME}", "folders": "/one", "max": "3"},
	}, "--no-warnings|/one|--max=3|Bearer ${HOME}|data")
	b.cannotLaunch(p, plainly, fault.ConnectorRuntime, "api_key is required")
	p.Args = []string{"--key=${user_config.api_key}"}
	b.cannotLaunch(p, connector.Launch{Settings: files{"api_key": "k"}}, fault.ConnectorRuntime, "where agents could read it")
	b.refuses(Request{
		Source: b.zipped("a.mcpb", files{"manifest.json": `{"compatibility": {"platforms": ["win32"]}}`}),
	}, fault.Invalid, `for ["win32"] only`)
}

func TestASweepKeepsOnlyTheNamedReleasesAndAllState(t *testing.T) {
	b := newBench(t)
	old := b.install(b.folder(script(Binary, "#!/bin/sh\necho old > note", "")))
	kept := b.install(b.folder(script(Binary, "#!/bin/sh\ncat note", "")))
	b.prints(old, plainly, "")
	b.write(filepath.Join(b.host.stagingDir(), "interrupted/file"), "x")
	b.must(b.host.Sweep(map[string]bool{kept.Release.ID: true}))
	b.prints(kept, plainly, "old")
	for _, gone := range []string{b.inRelease(old, ""), b.host.stagingDir()} {
		if _, err := os.Stat(gone); err == nil {
			t.Errorf("%s is still there", gone)
		}
	}
}
