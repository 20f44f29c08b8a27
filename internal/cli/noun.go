package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// noun builds the usual commands (list, show, add, edit, rm) for one kind of entity.
type noun[T any] struct {
	singular, plural string
	// command is the command's name, where that is not the singular.
	command   string
	listRoute route.Endpoint[route.None, control.Page[T]]
	getRoute  route.Endpoint[route.None, T]
	// names returns an entity's id, followed by the other names that select it. The last one is used for display.
	names  func(T) []string
	header []string
	row    func(T) []string
	// details returns alternating labels and values, which show prints after the columns of row.
	details func(T) []string
	// related is like details, for values that need another request, such as the name of an agent.
	related func(context.Context, *session, T) []string
}

func (n noun[T]) argument() string { return strings.ToUpper(n.singular) }

func (n noun[T]) idOf(item T) string { return n.names(item)[0] }

func (n noun[T]) label(item T) string {
	names := n.names(item)
	return names[len(names)-1]
}

func (n noun[T]) all(ctx context.Context, s *session) ([]T, error) {
	return listIn(ctx, s, n.listRoute, client.All)
}

// find fetches an entity by its id or one of its names.
func (n noun[T]) find(ctx context.Context, s *session, name string) (item T, err error) {
	if uuid.Validate(name) == nil {
		return client.Call(ctx, s.Client, n.getRoute.At(name))
	}
	items, err := n.all(ctx, s)
	if err != nil {
		return item, err
	}
	if item, err = pick(items, n.singular, name, n.names); fault.Is(err, fault.NotFound) {
		return item, fmt.Errorf("%w; see `belay %s list`", err, cmp.Or(n.command, n.singular))
	} else if err != nil {
		return item, err
	}
	return client.Call(ctx, s.Client, n.getRoute.At(n.idOf(item)))
}

// id resolves a name to an id, for a flag that names an entity.
func (n noun[T]) id(ctx context.Context, s *session, name string) (string, error) {
	item, err := n.find(ctx, s, name)
	if err != nil {
		return "", err
	}
	return n.idOf(item), nil
}

// nameOf returns the name of the entity with this id, or the id itself if it cannot be read. It is empty for nil.
func (n noun[T]) nameOf(ctx context.Context, s *session, id *string) string {
	if id == nil {
		return ""
	}
	item, err := n.find(ctx, s, *id)
	if err != nil {
		return *id
	}
	return n.label(item)
}

func (n noun[T]) list(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List " + n.plural, Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			items, err := n.all(ctx, s)
			if err != nil {
				return err
			}
			return printList(a, items, fmt.Sprintf("No %s. See: belay %s --help", n.plural, cmp.Or(n.command, n.singular)), n.header, n.row)
		}),
	}
}

// on makes a subcommand whose only argument names an entity. The subcommand looks the entity up and calls do with it.
func (n noun[T]) on(a *app, verb, short string, do func(context.Context, *session, T) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " " + n.argument(), Short: short, Args: exactly(n.argument()),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			item, err := n.find(ctx, s, args[0])
			if err != nil {
				return err
			}
			return do(ctx, s, item)
		}),
	}
}

func (n noun[T]) show(a *app) *cobra.Command {
	return n.on(a, "show", "Show one "+n.singular, func(ctx context.Context, s *session, item T) error {
		if a.json {
			return a.out.json(item)
		}
		var pairs []string
		for i, value := range n.row(item) {
			pairs = append(pairs, n.header[i][:1]+strings.ToLower(n.header[i][1:]), value)
		}
		if n.details != nil {
			pairs = append(pairs, n.details(item)...)
		}
		if n.related != nil {
			pairs = append(pairs, n.related(ctx, s, item)...)
		}
		a.out.fields(append(pairs, "Id", n.idOf(item))...)
		return nil
	})
}

func (n noun[T]) rm(a *app, remove route.Endpoint[route.None, T]) *cobra.Command {
	return n.on(a, "rm", "Delete one "+n.singular, func(ctx context.Context, s *session, item T) error {
		affected, err := s.dependentsOf(ctx, item, n.idOf(item))
		if err != nil {
			return err
		}
		for _, dependent := range affected {
			a.err.styled(yellow, "%s.", oneLine(dependent.InWords()))
		}
		return sendChange(ctx, s, n, "Deleted", remove.At(n.idOf(item)), route.None{})
	})
}

// action makes a command that calls a route with the entity's id and no body.
func (n noun[T]) action(a *app, at route.Endpoint[route.None, T], verb, done, short string) *cobra.Command {
	return n.on(a, verb, short, func(ctx context.Context, s *session, item T) error {
		return sendChange(ctx, s, n, done, at.At(n.idOf(item)), route.None{})
	})
}

// addCommand makes a noun's add command. The command stores its argument in *name, fills *draft from the flags, and posts
// the draft to the route create.
func addCommand[T, Draft any](
	a *app, n noun[T], create route.Endpoint[Draft, T], name *string, draft *Draft, flags func(*form),
) *cobra.Command {
	command := &cobra.Command{Use: "add NAME", Short: "Create one " + n.singular, Args: exactly("NAME")}
	f := newForm(command, flags)
	command.RunE = a.connected(func(ctx context.Context, s *session, args []string) error {
		*name = args[0]
		request, err := inCompany(ctx, s, create)
		if err != nil {
			return err
		}
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		return sendChange(ctx, s, n, "Created", request, *draft)
	})
	return command
}

// editCommand makes a noun's edit command. The command fills *patch from the flags, and sends the patch to the route update.
func editCommand[T, Patch any](a *app, n noun[T], update route.Endpoint[Patch, T], patch *Patch, flags func(*form)) *cobra.Command {
	var f *form
	command := n.on(a, "edit", "Change one "+n.singular, func(ctx context.Context, s *session, item T) error {
		if err := f.fillSome(ctx, s); err != nil {
			return err
		}
		return sendChange(ctx, s, n, "Updated", update.At(n.idOf(item)), *patch)
	})
	f = newForm(command, flags)
	return command
}

// sendChange makes a request and reports the result, as in "Deleted the agent Ada." for done = "Deleted".
func sendChange[T, Body any](ctx context.Context, s *session, n noun[T], done string, request route.Request[Body, T], body Body) error {
	item, err := client.Send(ctx, s.Client, request, body)
	if err != nil {
		return err
	}
	return s.app.report(item, "%s the %s %s.", done, n.singular, n.label(item))
}

// report prints a result as JSON, or as one line.
func (a *app) report(result any, format string, args ...any) error {
	if a.json {
		return a.out.json(result)
	}
	a.out.line(format, args...)
	return nil
}
