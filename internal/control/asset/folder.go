package asset

import (
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	// parallelUploads is the maximum number of a folder's files that are uploaded at once. Concurrent uploads of small files
	// can share a database commit.
	parallelUploads = 8
	// Files larger than smallFileBytes are uploaded one at a time, so that on a slow connection a lease renewal does not
	// queue behind several of them.
	smallFileBytes = wire.FileChunkBytes / parallelUploads
)

// OpenFolderFile reads a file from the runner that is saving its folder.
type OpenFolderFile func(context.Context, wire.FolderFile) (File, error)

// Folder lists the files that are stored for the run's issue, when that issue works in a plain folder rather than a
// repository. The run must still be running.
func (s *Service) Folder(ctx context.Context, runID string) (wire.Folder, error) {
	run, err := runningRun(ctx, s.Store.Queries, runID)
	if err != nil {
		return wire.Folder{}, err
	}
	saved, err := s.Store.GetIssueFolder(ctx, run.IssueID)
	if store.IsNoRows(err) {
		return wire.Folder{}, nil
	}
	if err != nil {
		return wire.Folder{}, err
	}
	rows, err := s.Store.ListFolderFiles(ctx, run.IssueID)
	folder := wire.Folder{SavedBy: saved.RunID}
	for _, row := range rows {
		folder.Files = append(folder.Files, folderFile(row))
	}
	return folder, err
}

func folderFile(row db.Asset) wire.FolderFile {
	return wire.FolderFile{Path: row.FolderPath, Size: row.ByteSize, SHA256: row.Sha256, Executable: row.Executable, AssetID: row.ID}
}

// ReadFolderFile returns one chunk of a file that Folder listed.
func (s *Service) ReadFolderFile(ctx context.Context, request wire.Fetch) ([]byte, error) {
	run, err := runningRun(ctx, s.Store.Queries, request.RunID)
	if err != nil {
		return nil, err
	}
	row, err := s.Store.GetAsset(ctx, control.CleanID(request.AssetID))
	if err != nil && !store.IsNoRows(err) {
		return nil, err
	}
	if row.FolderPath == "" || ptr.Value(row.IssueID) != run.IssueID || request.Offset < 0 {
		return nil, fault.New(fault.NotFound, "the issue's folder has no such file")
	}
	return s.ReadChunk(ctx, row, request.Offset)
}

// ReadChunk returns as much of an asset, from offset on, as fits into one reply to a runner. The caller checks access.
func (s *Service) ReadChunk(ctx context.Context, row db.Asset, offset int64) ([]byte, error) {
	if offset >= row.ByteSize {
		return nil, nil
	}
	piece, err := s.Blobs.Open(ctx, Key(row.ID), offset, min(wire.FileChunkBytes, row.ByteSize-offset))
	if errors.Is(err, blob.ErrNotFound) {
		return nil, fault.New(fault.NotFound,
			"the server's blob store has lost it; restore it, or go on without it: belay asset rm %s", row.ID)
	}
	if err != nil {
		return nil, err
	}
	defer piece.Close()
	return io.ReadAll(piece)
}

// SaveFolder stores the files of a run's plain folder as attachments of its issue, replacing those of earlier runs. Each new
// file is committed in its own transaction, so a retry after a lost connection resumes where it stopped. Files that are no
// longer in the folder are deleted last, and the next sweep deletes their blobs.
func (s *Service) SaveFolder(ctx context.Context, in wire.SaveFolder, open OpenFolderFile) error {
	wanted, err := checkFolder(in.Files)
	if err != nil {
		return err
	}
	run, err := runningRun(ctx, s.Store.Queries, in.RunID)
	if err != nil {
		return err
	}
	rows, err := s.Store.ListFolderFiles(ctx, run.IssueID)
	if err != nil {
		return err
	}
	var change struct {
		Stored  int `json:"stored"`
		Deleted int `json:"deleted"`
	}
	stored := map[string]wire.FolderFile{}
	for _, row := range rows {
		stored[row.FolderPath] = folderFile(row)
	}
	uploads, uploading := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	var large sync.Mutex
	for _, file := range in.Files {
		if file.Same(stored[file.Path]) {
			continue
		}
		change.Stored++
		uploads.Go(func() error {
			if file.Size > smallFileBytes {
				large.Lock()
				defer large.Unlock()
			}
			return s.saveFolderFile(uploading, run, file, open)
		})
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	return s.Store.Write(ctx, run.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		if _, err := runningRun(ctx, tx.Queries, run.ID); err != nil {
			return err
		}
		for path := range stored {
			if wanted[path] {
				continue
			}
			change.Deleted++
			if err := tx.DeleteFolderFile(ctx, run.IssueID, path); err != nil {
				return err
			}
		}
		if err := tx.SaveIssueFolder(ctx, run.IssueID, run.ID, !in.Incomplete); err != nil || change.Stored+change.Deleted == 0 {
			return err
		}
		author := (&control.Binding{ID: run.ID, CompanyID: run.CompanyID, AgentID: run.AgentID}).Actor()
		return audit.Record(ctx, tx, author, audit.Subject{CompanyID: run.CompanyID, Type: "issue", ID: run.IssueID}, "files_saved", change)
	})
}

// checkFolder validates a runner's file list against the limits on paths, count and size, and returns the set of paths.
func checkFolder(files []wire.FolderFile) (map[string]bool, error) {
	paths, room := map[string]bool{}, int64(wire.MaxFolderBytes)
	for _, file := range files {
		if !wire.ValidFolderPath(file.Path) || paths[file.Path] || file.Size < 0 || file.SHA256 == "" {
			return nil, fault.New(fault.Invalid, "%q cannot be stored as a file of the folder", stringx.Clip(file.Path, maxNameBytes))
		}
		paths[file.Path] = true
		room -= file.Size
		if room < 0 || len(paths) > wire.MaxFolderFiles {
			return nil, fault.New(fault.TooLarge,
				"the folder is over the limit of %d files or %d MiB", wire.MaxFolderFiles, wire.MaxFolderBytes>>20)
		}
	}
	return paths, nil
}

func (s *Service) saveFolderFile(ctx context.Context, run db.Run, file wire.FolderFile, open OpenFolderFile) error {
	content, err := open(ctx, file)
	if err != nil {
		return err
	}
	commit := func(ctx context.Context, tx *store.Tx, row db.Asset) (struct{}, error) {
		if row.Sha256 != file.SHA256 {
			return struct{}{}, fault.New(fault.Conflict, "%s changed while it was being stored", file.Path)
		}
		row.FolderPath, row.Executable, row.Title = file.Path, file.Executable, file.Path
		return struct{}{}, replaceFolderFile(ctx, tx, run, row)
	}
	// Write as System: a run that was asked to stop has lost its binding, but the work that it did before must still be saved.
	_, err = upload(ctx, s, control.System, run.CompanyID, content, commit)
	return err
}

func replaceFolderFile(ctx context.Context, tx *store.Tx, run db.Run, row db.Asset) error {
	if _, err := runningRun(ctx, tx.Queries, run.ID); err != nil {
		return err
	}
	if err := tx.DeleteFolderFile(ctx, run.IssueID, row.FolderPath); err != nil {
		return err
	}
	row.IssueID, row.AttachmentID, row.CreatedByAgentID, row.RunID = &run.IssueID, new(store.NewID()), &run.AgentID, &run.ID
	if err := Commit(ctx, tx, row); err != nil {
		return err
	}
	return tx.SaveIssueFolder(ctx, run.IssueID, run.ID, false)
}

// runningRun returns the run, and fails if it has ended, since another run may be working on its issue by now.
func runningRun(ctx context.Context, q *db.Queries, runID string) (db.Run, error) {
	run, err := q.GetRun(ctx, runID)
	if store.IsNoRows(err) || err == nil && run.Status != enum.RunRunning {
		return run, control.NotBound("the run has ended")
	}
	return run, err
}
