package install

import (
	"context"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
)

type cachedProgram struct {
	generation int64
	program    *release.Program
}

// Program returns a connector's launcher and generation. The launcher is cached, so a call usually needs only one query, to
// check that the generation is unchanged.
func (s *Service) Program(ctx context.Context, companyID, connectorID string) (connector.Program, int64, error) {
	generation, err := s.Store.GetConnectorGeneration(ctx, companyID, connectorID)
	if store.IsNoRows(err) {
		return nil, 0, control.NotFound("connector")
	} else if err != nil {
		return nil, 0, err
	}
	if program, found := s.CachedProgram(connectorID, generation); found {
		return program, generation, nil
	}
	r, _, err := find(control.System, connectorID)(ctx, s.Store.Queries)
	if err != nil {
		return nil, 0, err
	}
	runtime, err := runtimeOf(ctx, s.Store.Queries, r.RuntimeID)
	if err != nil {
		return nil, 0, err
	}
	program := s.programOf(r, runtime)
	s.programs.Store(connectorID, cachedProgram{r.Generation, program})
	return program, r.Generation, nil
}

// CachedProgram returns a connector's program if that generation of it is in memory.
func (s *Service) CachedProgram(connectorID string, generation int64) (connector.Program, bool) {
	if known, found := s.programs.Load(connectorID); found && known.(cachedProgram).generation == generation {
		return known.(cachedProgram).program, true
	}
	return nil, false
}

func (s *Service) programOf(r record, runtime release.Runtime) *release.Program {
	return &release.Program{
		Host: s.Host, ConnectorID: r.ID, Name: r.Name, Release: r.current,
		Runtime: runtime, Allow: r.options.Allow, Args: r.options.Args, Targets: r.targets,
	}
}

// Sweep deletes the files of releases that no connector refers to. Call it only at start-up, when no old release can still
// be running.
func (s *Service) Sweep(ctx context.Context) error {
	rows, err := s.Store.ListAllConnectors(ctx)
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, row := range rows {
		r, err := decode(row)
		if err != nil {
			return err
		}
		kept[r.current.ID] = true
		if r.previous != nil {
			kept[r.previous.ID] = true
		}
	}
	return s.Host.Sweep(kept)
}

func (s *Service) changed(ctx context.Context, connectorID string) {
	if s.Changed != nil {
		s.Changed(context.WithoutCancel(ctx), connectorID)
	}
}
