package provider

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	strict "github.com/go-json-experiment/json"
	lenient "github.com/go-json-experiment/json/v1"

	"github.com/belay/belay/internal/enum"
)

const (
	maxSettingsBytes = 1 << 20
	// UnreadSetting stands for whatever a file that is cut may go on to say.
	UnreadSetting = "a setting past the first MiB"

	hookAdvice = "If a hook of the repository refuses one of Belay's tools, call that tool in the shell: " +
		"`belay tool NAME 'ARGUMENTS AS JSON'`."
)

// LoadsRepository reports whether the program may load what the repository has for agents. Hooks and MCP servers run
// outside a program's own sandbox, so they need Belay's.
func (r *Run) LoadsRepository() bool { return r.Sandboxed && !r.Agent.NoRepositoryConfig }

// HasWeb reports whether the program may offer its model the web, which an agent with no network must not reach that way.
func (r *Run) HasWeb() bool { return r.Agent.Network != enum.NetworkNone }

// StartDir is the folder in which the program starts, as it would if the task's author had started it there.
func (r *Run) StartDir() string {
	if !r.LoadsRepository() {
		return r.Workspace
	}
	return filepath.Join(r.Workspace, r.StartFolder)
}

// InstructionsFor returns the standing instructions for a program. They end with the repository's own, for its top and for the
// issue's folder, unless that folder has one of the files that the program loads by itself.
func (r *Run) InstructionsFor(loadsRepository bool, ownFiles ...string) string {
	parts := []string{r.Instructions}
	if loadsRepository {
		parts = append(parts, hookAdvice)
	}
	add := func(folder, heading, guidance string) {
		loadsOwn := loadsRepository && slices.ContainsFunc(ownFiles, func(name string) bool {
			_, err := os.Lstat(filepath.Join(r.Workspace, folder, name))
			return err == nil
		})
		if guidance = strings.TrimSpace(guidance); guidance != "" && !loadsOwn && !r.Agent.NoRepositoryConfig {
			parts = append(parts, heading, strings.ToValidUTF8(guidance, "\uFFFD"))
		}
	}
	add("", "# The repository's own instructions", r.Guidance)
	if files := r.readIn(r.StartFolder, "AGENTS.md", "CLAUDE.md"); r.StartFolder != "" && len(files) > 0 {
		add(r.StartFolder, "# The instructions for "+r.StartFolder, string(files[0].Data))
	}
	return strings.Join(parts, "\n\n")
}

// SettingsFile is one of the repository's settings files for a program.
type SettingsFile struct {
	// Path is relative to the workspace.
	Path string
	Data []byte
	// Cut is set if the file is longer than Data. The program would still obey all of it.
	Cut bool
}

// DecodeSettings decodes JSON as encoding/json does, but matches names in their exact case, as the programs do. Otherwise a
// name in another case, which a program ignores, would replace the setting that it obeys.
func DecodeSettings(data []byte, into any) error {
	return strict.Unmarshal(data, into, lenient.DefaultOptionsV1(), strict.MatchCaseInsensitiveNames(false))
}

// ReadSettings returns those of the named files that the workspace's top folder and StartDir have.
func (r *Run) ReadSettings(names ...string) []SettingsFile {
	files := r.readIn("", names...)
	if r.StartDir() != r.Workspace {
		files = append(files, r.readIn(r.StartFolder, names...)...)
	}
	return files
}

func (r *Run) readIn(folder string, names ...string) (files []SettingsFile) {
	root, err := os.OpenRoot(r.Workspace)
	if err != nil {
		return nil // then the program cannot start either
	}
	defer root.Close()
	for _, name := range names {
		// An agent could have put a named pipe there.
		file, err := root.OpenFile(filepath.Join(folder, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		if data, err := io.ReadAll(io.LimitReader(file, maxSettingsBytes+1)); err == nil {
			files = append(files, SettingsFile{filepath.Join(folder, name), data, len(data) > maxSettingsBytes})
		}
		_ = file.Close() // it was only read
	}
	return files
}

// ReportKeptOut records that the repository's configuration is not loaded, because of one of its settings.
func (r *Run) ReportKeptOut(program Program, file SettingsFile, setting string) {
	r.Error(program.Title + " runs without the repository's configuration, because " + setting + " in " + file.Path +
		" could turn off Belay's tools or change how the model is reached; remove that setting")
}
