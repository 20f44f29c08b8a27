package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/textfile"
)

// readInstructions reads the file or folder at path into a draft of an agent's instructions.
func readInstructions(path, entry string, follow bool) (draft org.InstructionsDraft, err error) {
	if entry != "" {
		entry = filepath.Clean(entry)
	}
	if path, err = filepath.Abs(path); err != nil {
		return draft, err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return draft, fmt.Errorf("%w; name a file or a folder of instructions", err)
	case follow && !info.IsDir():
		return draft, fault.New(fault.Usage, "--follow takes a folder; name the file in it with --entry")
	case follow:
		return org.InstructionsDraft{EntryPath: entry, Source: path}, nil
	case info.IsDir():
		return readInstructionFolder(path, cmp.Or(entry, org.DefaultEntryPath))
	}
	entry = cmp.Or(entry, filepath.Base(path))
	text, err := readInstructionFile(bundle.Input{Path: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }})
	return org.InstructionsDraft{EntryPath: entry, Files: map[string]string{entry: text}}, err
}

func readInstructionFolder(dir, entry string) (org.InstructionsDraft, error) {
	draft := org.InstructionsDraft{EntryPath: entry, Files: map[string]string{}}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return draft, err
	}
	defer func() { _ = root.Close() }()
	inputs, err := bundle.ReadDir(root, org.IgnoredNames()...)
	if err != nil {
		return draft, err
	}
	if !slices.ContainsFunc(inputs, func(input bundle.Input) bool { return input.Path == entry }) {
		return draft, fmt.Errorf("%s has no %s; name the file that the agent is given with --entry", dir, entry)
	}
	for _, input := range inputs {
		if input.Executable {
			draft.Executable = append(draft.Executable, input.Path)
		}
		draft.Files[input.Path], err = readInstructionFile(input)
		if _, notText := errors.AsType[*textfile.Error](err); notText && input.Path != entry {
			return draft, fmt.Errorf("%w, or use --follow, which takes other files beside the entry", err)
		}
		if err != nil {
			return draft, err
		}
	}
	return draft, nil
}

// readInstructionFile returns the text of one instruction file. UTF-8 is returned unchanged, including any byte order mark,
// to match how the server reads a folder given with --follow.
func readInstructionFile(input bundle.Input) (string, error) {
	file, err := input.Open()
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, manifest.MaxInstructionBytes+1))
	if err != nil {
		return "", err
	}
	if len(text) > manifest.MaxInstructionBytes {
		return "", fmt.Errorf("%s is over the 1 MiB limit of an instruction file; split it", input.Path)
	}
	return textfile.DecodeKeepingMark(input.Path, text)
}
