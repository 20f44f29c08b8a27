package forgetest

import "strings"

func (s *standIn) getRepo(c *call) (any, error) {
	// GitHub gives an App no permissions here, whatever its token may do.
	isUser := !c.user.isBot()
	return fields(c.repository(c.repo), object{"permissions": object{
		"admin": isUser && c.repo.accessOf(c.user) == Admin, "push": isUser && c.repo.canPush(c.user), "pull": isUser,
	}}), nil
}

func (s *standIn) createFork(c *call) (any, error) {
	if c.user.isBot() {
		return nil, forbidden("Resource not accessible by integration")
	}
	for _, other := range s.repos {
		if other.owner == c.user && other.parent == c.repo && !other.deleted {
			return c.repository(other), nil
		}
	}
	name := c.repo.name
	for s.findRepo(c.user.login, name) != nil {
		name += "-1"
	}
	fork, err := s.createRepo(c.user, name, c.repo)
	if err != nil {
		return nil, err
	}
	return c.repository(fork), nil
}

func (s *standIn) getPermission(c *call) (any, error) {
	if !c.repo.canPush(c.user) && !c.user.isBot() {
		return nil, forbidden("Must have push access to view collaborator permission.")
	}
	user := s.account(c.PathValue("username"))
	if user == nil {
		return nil, errNotFound
	}
	access := c.repo.accessOf(user)
	if access == "" {
		access = "none"
	}
	return object{"permission": access, "role_name": access, "user": fields(c.site.user(user), object{"role_name": access})}, nil
}

func (s *standIn) getRef(c *call) (any, error) {
	tips, err := c.repo.branches()
	if err != nil {
		return nil, err
	}
	branch, isBranch := strings.CutPrefix(c.PathValue("ref"), "heads/")
	if !isBranch || tips[branch] == "" {
		return nil, errNotFound
	}
	return object{
		"ref": "refs/heads/" + branch, "node_id": "REF", "url": c.unused(),
		"object": object{"type": "commit", "sha": tips[branch], "url": c.unused()},
	}, nil
}
