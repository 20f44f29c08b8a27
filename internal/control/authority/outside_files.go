package authority

import (
	"context"
	"encoding/json"
	"io"

	"github.com/belay/belay/internal/connector"
)

// readFiles fetches the workspace files that a REST tool's arguments name. They are read before the call is approved, so that
// an approval covers their content.
func (o *outsideCall) readFiles(ctx context.Context) error {
	var arguments any
	if !o.permit.TakesFiles || json.Unmarshal(o.toolArguments, &arguments) != nil {
		return nil //nolint:nilerr // the transport names what is wrong with the arguments
	}
	o.files = map[string][]byte{}
	room := int64(connector.MaxUploadBytes)
	for _, path := range connector.WorkspaceFiles(arguments) {
		file, err := o.openWorkspaceFile(ctx, "workspaceFile", path, room)
		if err != nil {
			return err
		}
		if o.files[path], err = io.ReadAll(file.Content); err != nil {
			return err
		}
		room -= int64(len(o.files[path]))
	}
	return nil
}
