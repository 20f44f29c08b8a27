package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/issue"
)

func attachmentsRoute(on issue.Issue) string { return client.Path("/issues/%s/attachments", on.ID) }

func (a *app) issueAttach() *cobra.Command {
	var title string
	command := &cobra.Command{
		Use: "attach ISSUE FILE", Short: "Attach a file to an issue", Args: exactly("ISSUE", "FILE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, args []string) error {
			added, err := uploadFile[asset.Attachment](ctx, s, attachmentsRoute(on), args[0], title)
			if err != nil {
				return err
			}
			return a.report(added, "Attached %s to %s as the asset %s.", added.Name, on.Identifier, added.AssetID)
		}),
	}
	command.Flags().StringVar(&title, "title", "", "what the file is (by default its name)")
	return command
}

func (a *app) issueAttachments() *cobra.Command {
	return &cobra.Command{
		Use: "attachments ISSUE", Short: "List an issue's attachments; belay asset get downloads one", Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			items, err := listIn[asset.Attachment](ctx, s, attachmentsRoute(on), nil, client.All)
			if err != nil {
				return err
			}
			return printList(a, items, "No attachments. Add one with: belay issue attach "+on.Identifier+" FILE", []string{"NAME", "BYTES", "CREATED", "ASSET", "TITLE"},
				func(item asset.Attachment) []string {
					return []string{item.Name, strconv.FormatInt(item.ByteSize, 10), when(item.CreatedAt), shortID(item.AssetID), item.Title}
				})
		}),
	}
}
