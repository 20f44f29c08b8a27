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

// setTranscriptsAside renames the thread's files. As it loads a thread, Gemini starts a file named
// for the current minute, and so empties the thread's own if that was begun in the same minute.
func (g *gemini) setTranscriptsAside() error {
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

// awaitReplay returns once Gemini has replayed a loaded thread, which it goes on with after its
// reply. It writes in order, so it is done when nothing comes between two answers to a request that it does not know.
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
