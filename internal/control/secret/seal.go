package secret

import "github.com/belay/belay/internal/store"

// Seal encrypts a value that another package keeps in the row with this id.
func (s *Service) Seal(rowID, value string) []byte {
	return s.cipher.Seal(nil, nil, []byte(value), owner("row", rowID))
}

// Open undoes Seal. It fails for another row, and under another master key.
func (s *Service) Open(rowID string, sealed []byte) (value string, ok bool) {
	opened, err := s.cipher.Open(nil, nil, sealed, owner("row", rowID))
	return string(opened), err == nil
}

// Unreadable names what a master key does not open. It fails for a key that is too short.
func Unreadable(masterKey string, sealed store.Sealed) (names []string, err error) {
	s, err := New(nil, masterKey)
	if err != nil {
		return nil, err
	}
	for _, row := range sealed.Secrets {
		if _, err := s.cipher.Open(nil, nil, row.Sealed, owner(row.CompanyID, row.Key)); err != nil {
			names = append(names, row.Key)
		}
	}
	for _, row := range sealed.SigningKeys {
		if _, ok := s.Open(row.ID, row.Sealed); !ok {
			names = append(names, "the signing key")
		}
	}
	return names, nil
}
