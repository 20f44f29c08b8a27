package authority

import (
	"context"
	"io"
	"path"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

// Files reads from the workspace of the run whose tool call the context belongs to.
type Files interface {
	// ReadFile reads one chunk, and fills in the request's lease itself. If the runner refuses, the error is a *fault.Error.
	ReadFile(context.Context, wire.ReadFile) (wire.FileChunk, error)
}

// workspaceFile reads a file a chunk at a time. Its errors name the argument that gave the path.
type workspaceFile struct {
	ctx      context.Context
	files    Files
	argument string
	next     wire.ReadFile
	chunk    wire.FileChunk
}

// openWorkspaceFile fetches the first chunk right away, so that a bad path fails before an upload begins.
func (a *Authority) openWorkspaceFile(ctx context.Context, argument, name string, maxBytes int64) (asset.File, error) {
	return OpenWorkspaceFile(ctx, a.Files, argument, name, maxBytes)
}

// OpenWorkspaceFile reads the file at name through files. Its errors begin with argument.
func OpenWorkspaceFile(ctx context.Context, files Files, argument, name string, maxBytes int64) (asset.File, error) {
	f := &workspaceFile{ctx: ctx, files: files, argument: argument, next: wire.ReadFile{Path: name, MaxBytes: maxBytes}}
	return asset.File{Name: path.Base(name), Content: f}, f.fetch()
}

func (f *workspaceFile) fetch() (err error) {
	if f.chunk, err = f.files.ReadFile(f.ctx, f.next); err != nil {
		return prefixArgument(f.argument, err)
	}
	f.next.Offset, f.next.Stamp = f.next.Offset+int64(len(f.chunk.Data)), f.chunk.Stamp
	if f.chunk.Size > f.next.MaxBytes || f.next.Offset > f.chunk.Size || len(f.chunk.Data) == 0 && f.next.Offset < f.chunk.Size {
		return fault.New(fault.Unavailable,
			"%s: what the runner sent does not fit the file's size; run the same belay on the runner and the server", f.argument)
	}
	return nil
}

func (f *workspaceFile) Read(p []byte) (int, error) {
	if len(f.chunk.Data) == 0 {
		if f.next.Offset == f.chunk.Size && f.chunk.Stamp != "" {
			return 0, io.EOF
		}
		if err := f.fetch(); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.chunk.Data)
	f.chunk.Data = f.chunk.Data[n:]
	return n, nil
}

// prefixArgument prefixes err with the argument's name, if the error is about that argument's value.
func prefixArgument(argument string, err error) error {
	if code := fault.From(err).Code; code != fault.Internal && !code.Refusal() {
		return fault.New(code, "%s: %w", argument, err)
	}
	return err
}

type deliverableArguments struct {
	Path  string `json:"path" minLength:"1" maxLength:"4096" doc:"A regular file of at most 100 MiB, from the root of your workspace"`
	Title string `json:"title" pattern:"\\S" patternDescription:"some text" maxLength:"500" doc:"What the file is, in one line"`
}

func (a *Authority) fileTools() []tool {
	return []tool{define(spec{
		name: "register_deliverable",
		description: "Attaches a file of your workspace to your task, for people to download: a report, a screenshot, a build. " +
			"It stores the file as it is now. Changes to the repository need no such call, since Belay commits them.",
		modes: []enum.WorkMode{enum.ModePlanning, enum.ModeStandard}, assigneeOnly: true,
	}, a.registerDeliverable)}
}

func (a *Authority) registerDeliverable(ctx context.Context, c call, in deliverableArguments) (asset.Attachment, error) {
	return control.Once(ctx, a.Store, &c.key, func() (asset.Attachment, error) {
		file, err := a.openWorkspaceFile(ctx, "path", in.Path, asset.MaxUploadBytes)
		if err != nil {
			return asset.Attachment{}, err
		}
		return a.Assets.Attach(ctx, c.actorWithKey(), c.actor.CompanyID, c.actor.Run.IssueID,
			asset.AttachmentDraft{Title: strings.TrimSpace(in.Title)}, file)
	})
}
