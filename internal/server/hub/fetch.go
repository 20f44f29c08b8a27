package hub

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

// fetch reads a chunk of a file for a runner. The file must be in one of the run's bundles, among its inputs or its
// tools' results, or in its issue's stored folder.
func (s *session) fetch(ctx context.Context, request wire.Fetch) ([]byte, error) {
	if request.Input != "" {
		return s.Runs.ReadInput(ctx, s.Assets, request)
	}
	if request.Captured != "" {
		return s.Assets.ReadCaptured(ctx, request)
	}
	if request.AssetID != "" {
		return s.Assets.ReadFolderFile(ctx, request)
	}
	allowed, err := s.filesOf(ctx, request.RunID)()
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.files, request.RunID) // don't cache the error, which may be temporary
		return nil, err
	}
	if !allowed[request.Digest] || request.Offset < 0 {
		return nil, fault.New(fault.NotFound, "the run's bundles have no such file")
	}
	piece, err := s.Content.OpenRange(ctx, request.Digest, request.Offset, wire.FileChunkBytes)
	if errors.Is(err, blob.ErrNotFound) {
		return nil, fault.New(fault.NotFound, "the server's blob store has lost the file %s; restore it, or save the files again", request.Digest)
	}
	if err != nil {
		return nil, err
	}
	defer piece.Close()
	return io.ReadAll(piece)
}

func (s *session) filesOf(ctx context.Context, runID string) func() (map[string]bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[runID] == nil {
		s.files[runID] = sync.OnceValues(func() (map[string]bool, error) { return s.Runs.Files(ctx, runID) })
	}
	return s.files[runID]
}

func (s *session) forgetFilesExcept(runIDs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.files, func(runID string, _ func() (map[string]bool, error)) bool { return !slices.Contains(runIDs, runID) })
}
