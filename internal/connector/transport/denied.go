package transport

import (
	"context"
	"encoding/json"
	"regexp"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/jsonx"
)

// deniedFile matches how Node.js and Python report a file that the sandbox keeps closed.
var deniedFile = regexp.MustCompile(`\b(EACCES|EROFS): |\[Errno (13|30)\]`)

const deniedFileHint = "Belay lets a connector write only its state folder and the paths that it was allowed. " +
	"The operator can allow a path with `belay connector edit NAME --allow files.write:PATH`. " +
	"A connector's own files never change, so a file among them must be moved by the connector's setting for it, " +
	"with `belay connection edit NAME --env SETTING=PATH`."

// call adds the remedy to a failure that the sandbox caused, since the connector's own message cannot know it.
func (c *child) call(ctx context.Context, route connector.Route, call connector.Call) (connector.Result, error) {
	result, err := c.client.call(ctx, route, call)
	if err != nil || result.OK || !deniedFile.Match(result.Content) {
		return result, err
	}
	var blocks, hint []json.RawMessage
	if json.Unmarshal(result.Content, &blocks) == nil && json.Unmarshal(failedWith(deniedFileHint).Content, &hint) == nil {
		result.Content = json.RawMessage(jsonx.Encode(append(blocks, hint...)))
	}
	return result, nil
}
