package acp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/belay/belay/internal/runner/provider/stdio"
)

// renameTranscripts renames the thread's transcript files to protect them. When Gemini loads a thread it creates a file
// named after the current minute, which truncates the thread's own file if that was created in the same minute.
func (g *gemini) renameTranscripts() error {
	root, err := os.OpenRoot(g.run.Transcripts)
	if err != nil {
		return err
	}
	defer root.Close()
	files, err := fs.Glob(root.FS(), "*/chats/session-2*.jsonl")
	for _, file := range files {
		name := fmt.Sprintf("session-kept%d-%s", time.Now().UnixNano(), strings.TrimPrefix(path.Base(file), "session-"))
		err = errors.Join(err, root.Rename(file, path.Join(path.Dir(file), name)))
	}
	return err
}

// awaitReplay waits until Gemini has finished replaying a loaded thread's history, which continues after its reply to
// the load request. It sends a method that Gemini does not know, as a ping. Gemini writes in order, so the replay is
// over when no update arrives between two replies.
func (s *session) awaitReplay(ctx context.Context) error {
	for seen := int64(-1); ; {
		err := s.conn.Call(ctx, "_belay/ping", struct{}{}, nil)
		if _, answered := errors.AsType[*stdio.Error](err); err != nil && !answered {
			return err
		}
		before := seen
		if seen = s.updates.Load(); seen == before {
			return nil
		}
	}
}
