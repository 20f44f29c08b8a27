package org

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// User is a person in one company. Someone in two companies is two users, with a role and tokens in each.
type User struct {
	ID        string        `json:"id"`
	CompanyID string        `json:"companyId"`
	Name      string        `json:"name"`
	Email     *string       `json:"email"`
	Role      enum.UserRole `json:"role" enum:"owner,member,viewer"`
	CreatedAt time.Time     `json:"createdAt"`
	UpdatedAt time.Time     `json:"updatedAt"`
}

// UserFields holds the fields that UserDraft and UserPatch share.
type UserFields struct {
	Email jsonx.Clearable `json:"email,omitzero" doc:"Unique in the company"`
	Role  *enum.UserRole  `json:"role,omitempty" enum:"owner,member,viewer" doc:"A viewer reads, a member also works with issues and runs, an owner also manages the company. member by default"`
}

// UserDraft is a user to create.
type UserDraft struct {
	Name string `json:"name" minLength:"1" maxLength:"200"`
	UserFields
}

// UserPatch changes only the fields that are set.
type UserPatch struct {
	Name *string `json:"name,omitempty" minLength:"1" maxLength:"200"`
	UserFields
}

// CreateUser makes a user, who can act once given a token.
func (s *Service) CreateUser(ctx context.Context, actor control.Actor, companyID string, in UserDraft) (User, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (User, error) {
		row := db.User{ID: store.NewID(), CompanyID: companyID, Role: enum.UserMember, CreatedAt: tx.Now}
		if err := patchUser(ctx, tx, &row, UserPatch{Name: &in.Name, UserFields: in.UserFields}); err != nil {
			return User{}, err
		}
		return viewUser(row), audit.Record(ctx, tx, actor, userSubject(row), "created", audit.Named{Name: row.Name})
	})
}

// UpdateUser changes a user. A new role applies from their next request.
func (s *Service) UpdateUser(ctx context.Context, actor control.Actor, id string, patch UserPatch) (User, error) {
	return control.Change(ctx, s.Store, actor, findUser(actor, id), func(ctx context.Context, tx *store.Tx, row db.User) (User, error) {
		if patch.Role != nil && *patch.Role != enum.UserOwner {
			if err := keepAnOwner(ctx, tx, actor, row, "role: "); err != nil {
				return User{}, err
			}
		}
		if err := patchUser(ctx, tx, &row, patch); err != nil {
			return User{}, err
		}
		return viewUser(row), audit.RecordUpdate(ctx, tx, actor, userSubject(row), patch)
	})
}

// keepAnOwner refuses to take away a company's only owner, whom no other user could put back. The operator may, and can. prefix
// starts the error's message.
func keepAnOwner(ctx context.Context, tx *store.Tx, actor control.Actor, leaving db.User, prefix string) error {
	if actor.Operator || leaving.Role != enum.UserOwner {
		return nil
	}
	if owners, err := tx.CountOwners(ctx, leaving.CompanyID); owners > 1 || err != nil {
		return err
	}
	return fault.New(fault.Conflict, "%s%s is the only owner; make someone else an owner first", prefix, leaving.Name)
}

func patchUser(ctx context.Context, tx *store.Tx, row *db.User, patch UserPatch) (err error) {
	ptr.Set(&row.Name, patch.Name)
	ptr.Set(&row.Role, patch.Role)
	patch.Email.Apply(&row.Email)
	if row.Name, err = control.Name("name", row.Name); err != nil {
		return err
	}
	if row.Email != nil {
		row.Email = new(strings.ToLower(*row.Email))
		if local, domain, _ := strings.Cut(*row.Email, "@"); local == "" || domain == "" || strings.ContainsAny(*row.Email, " \t\r\n<>,") {
			return fault.New(fault.Invalid, "email must be one plain address")
		}
		if other, err := tx.GetUserByEmail(ctx, row.CompanyID, row.Email); err == nil && other.ID != row.ID {
			return fault.New(fault.Conflict, "email: %s has that address already", other.Name)
		} else if err != nil && !store.IsNoRows(err) {
			return err
		}
	}
	row.UpdatedAt = tx.Now
	return tx.SaveUser(ctx, db.SaveUserParams(*row))
}

// GetUser returns one user. The id "me" refers to the caller.
func (s *Service) GetUser(ctx context.Context, actor control.Actor, id string) (User, error) {
	row, _, err := findUser(actor, id)(ctx, s.Store.Queries)
	return viewUser(row), err
}

// ListUsers returns a company's users, oldest first.
func (s *Service) ListUsers(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[User], error) {
	return control.List(ctx, s.Store, actor, companyID, p, s.Store.ListUsers, func(row db.User) (User, string) {
		return viewUser(row), row.ID
	})
}

// DeleteUser removes a user and their tokens. Issues that were assigned to the user become unassigned. Content that the user
// wrote is kept.
func (s *Service) DeleteUser(ctx context.Context, actor control.Actor, id string) (User, error) {
	return control.Change(ctx, s.Store, actor, findUser(actor, id), func(ctx context.Context, tx *store.Tx, row db.User) (User, error) {
		if err := keepAnOwner(ctx, tx, actor, row, ""); err != nil {
			return User{}, err
		}
		if err := tx.UnassignUser(ctx, &row.ID); err != nil {
			return User{}, err
		}
		if err := tx.DeleteUserOptIns(ctx, row.ID); err != nil {
			return User{}, err
		}
		if err := tx.DeleteForgeCredentialsOf(ctx, row.ID); err != nil {
			return User{}, err
		}
		if err := tx.DeleteUser(ctx, row.ID); err != nil {
			return User{}, err
		}
		return viewUser(row), audit.Record(ctx, tx, actor, userSubject(row), "deleted", audit.Named{Name: row.Name})
	})
}

func findUser(actor control.Actor, id string) control.Finder[db.User] {
	if id == "me" {
		id = actor.UserID
	}
	return func(ctx context.Context, q *db.Queries) (db.User, string, error) {
		row, err := q.GetUser(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.Visible("user", row.CompanyID, err)
	}
}

func userSubject(row db.User) audit.Subject {
	return audit.Subject{CompanyID: row.CompanyID, Type: "user", ID: row.ID}
}

func viewUser(row db.User) User {
	return User{
		ID: row.ID, CompanyID: row.CompanyID, Name: row.Name, Email: row.Email, Role: row.Role,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
}
