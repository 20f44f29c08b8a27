package hub

import (
	"context"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/wire"
)

// saveFolder stores a run's plain folder, whose files it reads over this link.
func (s *session) saveFolder(ctx context.Context, request wire.SaveFolder) error {
	ctx = s.asCaller(ctx, request.Lease)
	return s.Assets.SaveFolder(ctx, request, func(ctx context.Context, file wire.FolderFile) (asset.File, error) {
		return authority.OpenWorkspaceFile(ctx, Files{}, file.Path, file.Path, file.Size)
	})
}
