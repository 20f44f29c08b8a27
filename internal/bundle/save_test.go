package bundle

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv"
)

func TestTheSampleHasItsPublishedDigestWhateverItsOrderAndSlashes(t *testing.T) {
	reordered := sample()
	reordered[2].Path = `scripts\run.sh`
	slices.Reverse(reordered)
	want := manifest.Bundle{
		Digest: sampleDigest, ManifestDigest: "8a109166f8b1d7306174b142568231a3c8fb2bccbf1721295ccab7dff5e10891", FileCount: 3, TotalBytes: 16,
	}
	for _, inputs := range [][]Input{sample(), reordered} {
		if got, err := Save(t.Context(), &memoryStore{}, inputs); err != nil || got != want {
			t.Errorf("Save = %+v, %v; want %+v", got, err, want)
		}
	}
}

func saveDir(t *testing.T, dir string) (manifest.Bundle, error) {
	t.Helper()
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	inputs, err := ReadDir(root)
	if err != nil {
		return manifest.Bundle{}, err
	}
	return Save(t.Context(), &memoryStore{}, inputs)
}

func TestTheUmaskChangesNeitherDigestNorTree(t *testing.T) {
	for _, umask := range []int{0, 0o022, 0o077} {
		t.Run(fmt.Sprintf("%03o", umask), func(t *testing.T) {
			defer syscall.Umask(syscall.Umask(umask))
			dir := testenv.TempDir(t)
			must(t, errors.Join(
				os.Mkdir(dir+"/a&b", 0o777), os.Mkdir(dir+"/scripts", 0o777), os.Mkdir(dir+"/empty", 0o777),
				os.WriteFile(dir+"/SKILL.md", []byte("hello\n"), 0o666),
				os.WriteFile(dir+"/a&b/é.txt", nil, 0o666),
				os.WriteFile(dir+"/scripts/run.sh", []byte("#!/bin/sh\n"), 0o777)))
			if ref, err := saveDir(t, dir); err != nil || ref.Digest != sampleDigest {
				t.Errorf("digest %s, %v", ref.Digest, err)
			}
			newFixture(t).use()
		})
	}
}

func TestBadLayoutsAreRefusedByNameBeforeAnyByteIsRead(t *testing.T) {
	named := func(paths ...string) (inputs []Input) {
		for _, path := range paths {
			inputs = append(inputs, Input{Path: path})
		}
		return inputs
	}
	many := make([]Input, MaxFiles+1)
	for i := range many {
		many[i].Path = fmt.Sprint("f", i+1)
	}
	for name, test := range map[string]struct {
		inputs []Input
		code   fault.Code
		want   []string
	}{
		"absolute":        {named("/etc/x"), fault.Invalid, []string{"/etc/x", "absolute"}},
		"drive":           {named(`C:\x`), fault.Invalid, []string{"C:", "absolute"}},
		"NUL":             {named("a\x00b"), fault.Invalid, []string{`a\x00b`, "NUL"}},
		"bad UTF-8":       {named("a\xff"), fault.Invalid, []string{`a\xff`, "UTF-8"}},
		"empty":           {named(""), fault.Invalid, []string{"is empty"}},
		"empty segment":   {named("a//b"), fault.Invalid, []string{"a//b", "empty segment"}},
		"trailing slash":  {named("a/"), fault.Invalid, []string{"a/", "empty segment"}},
		"dot":             {named("./a"), fault.Invalid, []string{"./a", `"." segment`}},
		"dot dot":         {named(`a\..\b`), fault.Invalid, []string{`".." segment`}},
		"long name":       {named(strings.Repeat("n", 256)), fault.Invalid, []string{"255"}},
		"long path":       {named(strings.Repeat("n/", 512) + "n"), fault.Invalid, []string{"1,024"}},
		"twice":           {named("a/b", `a\b`), fault.Invalid, []string{"a/b", "twice"}},
		"case":            {named("README", "readme"), fault.Invalid, []string{"README", "readme", "case"}},
		"case of folders": {named("Docs/x/a", "docs/y/b"), fault.Invalid, []string{`"Docs"`, `"docs"`}},
		"Unicode form":    {named("\u00c9", "e\u0301"), fault.Invalid, []string{"Unicode form"}},
		"file and folder": {named("a/b/c", "a/b"), fault.Invalid, []string{"a/b", "both"}},
		"folder and file": {named("a", "a/b/c"), fault.Invalid, []string{`"a"`, "both"}},
		"no files":        {nil, fault.Invalid, []string{"no files"}},
		"too many files":  {many, fault.TooLarge, []string{"f10001", "10,000"}},
		"too many bytes":  {[]Input{{Path: "a", Size: MaxBytes}, {Path: "last", Size: 1}}, fault.TooLarge, []string{"last", "64 MiB"}},
		"overflowing sum": {[]Input{{Path: "a", Size: 1}, {Path: "b", Size: math.MaxInt64}}, fault.TooLarge, []string{"64 MiB"}},
		"negative size":   {[]Input{{Path: "a", Size: -1}}, fault.Invalid, []string{"negative"}},
	} {
		t.Run(name, func(t *testing.T) {
			// The inputs have no Open, so reading one would panic.
			_, err := Save(t.Context(), &memoryStore{}, test.inputs)
			wantFault(t, err, test.code, test.want...)
		})
	}
}

func TestABundleMayReachItsLimits(t *testing.T) {
	files := make([]File, MaxFiles)
	for i := range files {
		files[i] = File{Mode: ModeFile, Path: fmt.Sprint(i), SHA256: sampleDigest}
	}
	files[0].Size = MaxBytes
	_, err := NewManifest(files)
	must(t, err)
}

func TestAFolderIsRefusedForWhatIsNotARegularFile(t *testing.T) {
	for kind, create := range map[string]func(path string) error{
		"link":       func(path string) error { return os.Symlink("../plain", path) },
		"named pipe": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"device":     func(path string) error { return syscall.Mknod(path, syscall.S_IFCHR|0o600, 0) },
	} {
		t.Run(kind, func(t *testing.T) {
			dir := t.TempDir()
			must(t, errors.Join(os.WriteFile(dir+"/plain", nil, 0o600), os.Mkdir(dir+"/inner", 0o700)))
			err := create(dir + "/inner/odd")
			if errors.Is(err, syscall.EPERM) {
				t.Skipf("this user may not make a %s", kind)
			}
			must(t, err)
			_, err = saveDir(t, dir)
			wantFault(t, err, fault.Invalid, "inner/odd", kind)
		})
	}
}

func TestAFolderPastTheLimitIsRefusedFromItsListing(t *testing.T) {
	dir := t.TempDir()
	must(t, errors.Join(os.WriteFile(dir+"/sparse", nil, 0o600), os.Truncate(dir+"/sparse", MaxBytes+1)))
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	_, err = ReadDir(root)
	wantFault(t, err, fault.TooLarge, "sparse", "64 MiB")
}

func TestAFileSwappedAfterItWasListedIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "listed"), []byte("a"), 0o600))
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer root.Close()
	inputs, err := ReadDir(root)
	must(t, err)
	must(t, errors.Join(root.WriteFile("other", []byte("b"), 0o600), root.Remove("listed"), root.Symlink("other", "listed")))
	_, err = Save(t.Context(), &memoryStore{}, inputs)
	wantFault(t, err, fault.Conflict, "listed", "changed")
}

func TestAnInputOfAnotherSizeThanStatedIsRefusedEarly(t *testing.T) {
	for _, actual := range []int{9, 11, 1 << 20} {
		source := strings.NewReader(strings.Repeat("x", actual))
		input := Input{Path: "liar", Size: 10, Open: func() (io.ReadCloser, error) { return io.NopCloser(source), nil }}
		_, err := Save(t.Context(), &memoryStore{}, []Input{input})
		wantFault(t, err, fault.Conflict, "liar")
		if read := actual - source.Len(); read > 11 {
			t.Errorf("read %d bytes of a file that stated 10", read)
		}
	}
}
