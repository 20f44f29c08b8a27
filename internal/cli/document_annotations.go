package cli

import (
	"context"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/document"
)

// printAnnotations prints the threads of the document at path, with their comments.
func (s *session) printAnnotations(ctx context.Context, path string) error {
	threads, err := client.List[document.Thread](ctx, s.Client, path+"/annotations", nil, client.All)
	for i := 0; i < len(threads) && err == nil; i++ {
		threads[i], err = client.Get[document.Thread](ctx, s.Client, path+client.Path("/annotations/%s", threads[i].ID))
	}
	if err != nil {
		return err
	}
	if s.app.json {
		return s.app.out.json(threads)
	}
	names, err := s.actorNames(ctx)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, thread := range threads {
		about := []string{thread.Status, thread.AnchorState, control.Clip(thread.Selector.Quote.Exact, 40)}
		for _, comment := range thread.Comments {
			rows = append(rows, append(about, names.of(comment.AuthorAgentID, comment.AuthorUserID, "Belay"), comment.Body))
			about = make([]string, len(about))
		}
	}
	return printList(s.app, rows, "No annotations.", []string{"STATUS", "ANCHOR", "QUOTE", "AUTHOR", "COMMENT"}, func(row []string) []string { return row })
}
