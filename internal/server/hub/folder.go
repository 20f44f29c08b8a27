package hub

import (
	"context"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/wire"
)

// saveFolder stores the files of a run that has no repository, reading them from the runner over this link.
func (s *session) saveFolder(ctx context.Context, request wire.SaveFolder) error {
	ctx = s.asCaller(ctx, request.Lease)
	return s.Assets.SaveFolder(ctx, request, func(ctx context.Context, file wire.FolderFile) (asset.File, error) {
		return authority.OpenWorkspaceFile(ctx, Files{}, file.Path, file.Path, file.Size)
	})
}
