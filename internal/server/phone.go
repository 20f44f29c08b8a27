package server

import (
	"context"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/phone"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/store"
)

// openPhone creates the service that places calls. They take answers only if the server has a public address.
func (s *Server) openPhone(connections *connection.Service) *phone.Service {
	service := &phone.Service{Store: s.store, Connections: connections}
	if public := s.config.PublicURL; public != "" {
		service.CallbackURL = func(connectionID string) string { return public + route.VoiceCallback.At(connectionID).Path }
	}
	return service
}

// awaitsCallback reports whether a phone call may still post an answer, which a stopped server would lose.
func (s *Server) awaitsCallback(ctx context.Context) bool {
	open, err := s.store.AnyOpenPhoneCall(ctx, store.Now())
	return open || err != nil
}
