package teamfile

import (
	"io"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/textfile"
)

// MaxBytes limits the total size of a team's files.
const MaxBytes = 96 << 20

// File is belay.yaml, its lock, or a file beside them.
type File struct {
	Path       string `json:"path" maxLength:"1024" doc:"From the folder of belay.yaml"`
	Text       string `json:"text,omitempty"`
	Base64     []byte `json:"base64,omitempty" doc:"In place of text, for content that is not UTF-8"`
	Executable bool   `json:"executable,omitempty"`
}

// NewFile returns a file whose content survives JSON unchanged: in Text if it is text, and otherwise in Base64.
func NewFile(path string, content []byte, executable bool) File {
	if textfile.IsText(content) {
		return File{Path: path, Text: string(content), Executable: executable}
	}
	return File{Path: path, Base64: content, Executable: executable}
}

// ReadFile reads an input, whose size the caller has checked.
func ReadFile(path string, input bundle.Input) (File, error) {
	r, err := input.Open()
	if err != nil {
		return File{}, err
	}
	defer r.Close()
	content, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	return NewFile(path, content, input.Executable), err
}

// Content is the file's bytes.
func (f File) Content() string { return f.Text + string(f.Base64) }

// Files are a team's files.
type Files []File

// Get returns the file at a path.
func (files Files) Get(path string) (File, bool) {
	for _, file := range files {
		if file.Path == path {
			return file, true
		}
	}
	return File{}, false
}

// Under returns the files below a folder, with paths relative to that folder.
func (files Files) Under(folder string) (below Files) {
	for _, file := range files {
		if rest, found := strings.CutPrefix(file.Path, folder+"/"); found {
			file.Path = rest
			below = append(below, file)
		}
	}
	return below
}

// Inputs converts the files to bundle inputs.
func (files Files) Inputs() []bundle.Input {
	inputs := make([]bundle.Input, len(files))
	for i, file := range files {
		inputs[i] = bundle.Text(file.Path, file.Content())
		inputs[i].Executable = file.Executable
	}
	return inputs
}
