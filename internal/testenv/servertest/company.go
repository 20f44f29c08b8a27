package servertest

import "maps"

// Company is a tenant, with the operator's shortcuts for filling it.
type Company struct {
	ID string
	// Path is the URL prefix of the company's routes.
	Path string

	s *Server
}

// Company creates a company. Its issues are ACME-1 and so on if it is named Acme.
func (s *Server) Company(name string) Company {
	s.t.Helper()
	id := s.Post("/api/companies", M{"name": name}).Created().ID()
	return Company{ID: id, Path: "/api/companies/" + id, s: s}
}

// Agent creates an agent. Fields may be nil here and below.
func (c Company) Agent(name string, fields M) JSON {
	c.s.t.Helper()
	return c.s.Post(c.Path+"/agents", merge(M{"name": name}, fields)).Created().JSON
}

// Project creates a project.
func (c Company) Project(name string, fields M) JSON {
	c.s.t.Helper()
	return c.s.Post(c.Path+"/projects", merge(M{"name": name}, fields)).Created().JSON
}

// Issue creates an issue.
func (c Company) Issue(title string, fields M) JSON {
	c.s.t.Helper()
	return c.s.Post(c.Path+"/issues", merge(M{"title": title}, fields)).Created().JSON
}

// List returns the first page of one of the company's lists, as in List("runs?issueId=ACME-1").
func (c Company) List(route string) JSON {
	c.s.t.Helper()
	return c.s.Get(c.Path + "/" + route).OK().JSON
}

func merge(base, more M) M {
	maps.Copy(base, more)
	return base
}

// Through returns the same company, reached through another server on the same database.
func (c Company) Through(other *Server) Company {
	c.s = other
	return c
}
