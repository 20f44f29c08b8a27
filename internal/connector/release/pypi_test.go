package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/testenv"
)

const printsWord = "import sys, word\ndef main():\n    print(word.text, *sys.argv[1:])\nif __name__ == '__main__':\n    main()\n"

// newPythonBench is newBench with uv, and an index that has the packages word and tool.
func newPythonBench(t *testing.T) (bench, *testenv.PythonIndex) {
	b, index := newBench(t), testenv.NewPythonIndex(t)
	b.useIndex(index)
	index.Publish(word("1.0", "locked"))
	index.Publish(testenv.Wheel{
		Name: "my-tool", Version: "1.0", Requires: []string{"word"}, Programs: []string{"my-tool = tool:main", "other = tool:absent"},
		Files: files{"tool.py": printsWord},
	})
	return b, index
}

func (b bench) useIndex(index *testenv.PythonIndex) {
	path := filepath.Dir(testenv.UV(b)) + ":/usr/bin:/bin:" + filepath.Dir(testenv.Program(b, "python3"))
	b.host.Env = append(index.Env(), "PATH="+path, "HOME="+b.user, "XDG_DATA_HOME="+b.folder(nil))
}

func word(version, text string) testenv.Wheel {
	return testenv.Wheel{Name: "word", Version: version, Files: files{"word.py": "text = '" + text + "'"}}
}

func TestAPythonPackageIsPinnedVerifiedAndRebuiltFromItsLock(t *testing.T) {
	b, index := newPythonBench(t)
	p := b.install("pypi:My_Tool")
	if r := p.Release; r.Source != "pypi:my-tool@1.0" || r.Description != "About my-tool" || r.Needs.ABI != p.Runtime.ABI {
		t.Errorf("the release is %+v", r)
	}
	p.Args = []string{"--key=${secrets.KEY}"}
	withKey := connector.Launch{Settings: files{"KEY": "invented"}}
	b.prints(p, withKey, "locked --key=invented")

	index.Publish(word("1.1", "newest"))
	b.write(b.inRelease(p, "main/word.py"), "text = 'edited'")
	b.cannotLaunch(p, withKey, fault.InstallationDrift, `"word.py" was changed`)
	b.repair(p)
	b.prints(p, withKey, "locked --key=invented")

	locks, err := b.host.Locks(t.Context(), p.Release)
	b.must(err)
	second, err := b.try(Request{Source: "pypi:my-tool@1.0", Locks: locks, Digest: p.Release.Digest})
	b.must(err)
	if second.Release.Parts[0].Tree != p.Release.Parts[0].Tree {
		t.Error("the same lock gave another tree")
	}
	b.prints(b.install("pypi:my-tool>=1"), plainly, "newest")
	held, err := b.try(Request{Source: "pypi:my-tool", With: []string{"word<1.1"}, Bin: "tool"})
	b.must(err)
	b.prints(held, plainly, "locked")

	index.Publish(word("1.0", "swapped"))
	b.refuses(Request{Source: "pypi:my-tool@1.0", Locks: locks}, fault.ConnectorRuntime, "Hash mismatch")
}

func TestABadPythonPackageChangesNothing(t *testing.T) {
	b, _ := newPythonBench(t)
	for _, spec := range []string{"", "--index=x", "git+https://example.com/a", "a @ file:///b", "a>=1\n-e ."} {
		b.refuses(Request{Source: "pypi:" + spec}, fault.Invalid, "not a Python package")
	}
	b.refuses(Request{Source: "pypi:unknown"}, fault.ConnectorRuntime, "unknown")
	b.refuses(Request{Source: "pypi:my-tool", Bin: "nothing"}, fault.Invalid, `has the programs ["my-tool" "other"]`)
	b.refuses(Request{Source: "pypi:my-tool", With: []string{"-e ."}}, fault.Invalid, "not a package of an index")
	b.refuses(Request{Source: "pypi:my-tool@1.0", Locks: Locks{"pypi:my-tool==1.0": "my-tool==1.0\n"}}, fault.Invalid, "cannot be locked")
	python, err := b.host.Probe(t.Context(), Python, "")
	b.must(err)
	onlyPython := b.folder(nil)
	b.must(os.Symlink(python.Path, filepath.Join(onlyPython, "python3")))
	b.host.Env = append(b.host.Env, "PATH="+onlyPython)
	b.refuses(Request{Source: "pypi:my-tool"}, fault.ConnectorRuntime, "install uv")
}

func TestPythonCodeGetsTheDependenciesThatItDeclares(t *testing.T) {
	b, index := newPythonBench(t)
	const project = "[project]\nname = 'my.notes'\nversion = '2.0'\nrequires-python = '>=3.9'\ndependencies = ['word']\n" +
		"[project.scripts]\nserve = 'notes.server:main'\n"
	ownVersion := "import importlib.metadata as m\nassert m.version('my.notes') == '2.0'\n"
	inProject := b.folder(files{"pyproject.toml": project, "src/notes/server.py": ownVersion + printsWord})
	bundle := func(config string) string {
		return b.zipped("notes.mcpb", files{"pyproject.toml": project, "src/notes/server.py": printsWord, "manifest.json": `{"name": "notes",
			"version": "2.0", "server": {"type": "uv", "entry_point": "src/notes/server.py"` + config + `}}`})
	}
	for name, q := range map[string]Request{
		"requirements": {Source: b.folder(files{"requirements.txt": "word", "app/server.py": printsWord}) + "/app/server.py"},
		"inline":       {Source: b.folder(files{"server.py": "# /// script\n# dependencies = ['word']\n# ///\n" + printsWord}) + "/server.py"},
		"with":         {Source: b.folder(files{"server.py": printsWord}) + "/server.py", With: []string{"word"}},
		"program":      {Source: inProject, Bin: "serve"},
		"module":       {Source: inProject, Bin: "notes.server"},
		"dependency's": {Source: b.folder(nil), Bin: "my-tool", With: []string{"my-tool"}},
		"bundle":       {Source: bundle("")},
		"bundle's run": {Source: bundle(`, "mcp_config": {"command": "uv", "args": ["run", "--directory", "${__dirname}", "serve"]}`)},
	} {
		p, err := b.try(q)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		b.prints(p, plainly, "locked")
	}

	lock := filepath.Join(inProject, "uv.lock")
	python, err := b.host.Probe(t.Context(), Python, "")
	b.must(err)
	_, err = wheelTree{host: b.host, python: python}.run(t.Context(), nil, "lock", "--project", filepath.Dir(lock))
	b.must(err)
	index.Publish(word("1.1", "newest"))
	p, err := b.try(Request{Source: inProject, Bin: "serve"})
	b.must(err)
	b.must(os.Remove(b.inRelease(p, "site-packages/word.py")))
	b.cannotLaunch(p, plainly, fault.InstallationDrift, `"word.py" is missing`)
	b.repair(p)
	b.prints(p, plainly, "locked")
	if locks, _ := b.host.Locks(t.Context(), p.Release); !strings.Contains(locks[p.Release.Parts[1].Package], "word==1.0 --hash=sha256:") {
		t.Errorf("the locks are %v", locks)
	}
}
