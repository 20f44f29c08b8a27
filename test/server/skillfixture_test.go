package server_test

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"maps"
	"mime/multipart"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// sourceFiles maps paths to texts. A text that starts with "-> " is a link, and one with "#!" is executable.
type sourceFiles map[string]string

func skillText(name string) string {
	return "---\nname: " + name + "\ndescription: ABOUT-" + name + ".\n---\nBODY-" + name + "\n"
}

func (files sourceFiles) writeTo(t *testing.T, dir string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(text, "-> "); isLink && err == nil {
			err = os.Symlink(target, path)
		} else {
			servertest.WriteFile(t, path, text)
			if strings.HasPrefix(text, "#!") {
				err = os.Chmod(path, 0o755)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (files sourceFiles) folder(t *testing.T, name string) string {
	t.Helper()
	return files.writeTo(t, filepath.Join(testenv.TempDir(t), name))
}

func (files sourceFiles) commitTo(t *testing.T, repository servertest.Repository) (commit string) {
	t.Helper()
	files.writeTo(t, repository.Dir)
	repository.Git("add", "--all")
	repository.Git("commit", "--quiet", "--message", "Write skills")
	return repository.Git("rev-parse", "HEAD")
}

func (files sourceFiles) url(t *testing.T) string {
	t.Helper()
	repository := servertest.NewRepository(t)
	files.commitTo(t, repository)
	return "file://" + repository.Dir
}

// zipped writes to memory, which cannot fail.
func (files sourceFiles) zipped() []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, _ := archive.Create(name)
		_, _ = io.WriteString(w, files[name])
	}
	_ = archive.Close()
	return out.Bytes()
}

func (c fixture) importSkills(request M) servertest.Reply {
	c.t.Helper()
	return c.Post(c.acme.Path+"/skills/import", request)
}

// uploadSkills uploads an archive of skills. fields holds further form fields, as alternating names and values.
func (c fixture) uploadSkills(caller servertest.Caller, archive []byte, fields ...string) servertest.Reply {
	c.t.Helper()
	var content bytes.Buffer
	form := multipart.NewWriter(&content)
	part, err := form.CreateFormFile("file", "skills.zip")
	c.must(err)
	_, err = part.Write(archive)
	c.must(err)
	for pair := range slices.Chunk(fields, 2) {
		c.must(form.WriteField(pair[0], pair[1]))
	}
	c.must(form.Close())
	return caller.With("Content-Type", form.FormDataContentType()).Post(c.acme.Path+"/skills/import", &content)
}

func (c fixture) assignSkills(agentID string, keys ...string) servertest.Reply {
	c.t.Helper()
	assignments := []M{}
	for _, key := range keys {
		assignments = append(assignments, M{"key": key})
	}
	return c.Put("/api/agents/"+agentID+"/skills", assignments)
}

func inventoryPath(skill servertest.JSON) string {
	return "/api/skills/" + skill.ID() + "/versions/" + skill.Text("versionId") + "/files"
}

func (c fixture) skillFile(skill servertest.JSON, path string) servertest.Reply {
	c.t.Helper()
	return c.Get(inventoryPath(skill) + "?path=" + url.QueryEscape(path))
}

// filesIn counts the regular files with this text, or with any if it is empty, in a folder of the home.
func (c fixture) filesIn(folder, text string) (count int) {
	c.t.Helper()
	c.must(filepath.WalkDir(c.Config.Home.Path(folder), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || c.isBlobMark(path) {
			return err
		}
		data, err := os.ReadFile(path)
		if text == "" || string(data) == text {
			count++
		}
		return err
	}))
	return count
}

func (c fixture) wantNoBlob(texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		if c.filesIn(home.BlobsDir, text) > 0 {
			c.t.Errorf("the blob %s holds %q", manifest.Digest([]byte(text)), text)
		}
	}
}
