package secret

import "github.com/belay/belay/internal/store"

// Seal encrypts a value that another package will store in the row with this id.
func (s *Service) Seal(rowID, value string) []byte {
	return s.cipher.Seal(nil, nil, []byte(value), additionalData("row", rowID))
}

// Open decrypts the result of Seal. It fails if the row id or the master key is different.
func (s *Service) Open(rowID string, sealed []byte) (value string, ok bool) {
	opened, err := s.cipher.Open(nil, nil, sealed, additionalData("row", rowID))
	return string(opened), err == nil
}

// Unreadable returns the names of the secrets and signing keys that a master key cannot decrypt. It fails if the key is too short.
func Unreadable(masterKey string, sealed store.Sealed) (names []string, err error) {
	s, err := New(nil, masterKey)
	if err != nil {
		return nil, err
	}
	for _, row := range sealed.Secrets {
		if _, err := s.cipher.Open(nil, nil, row.Sealed, additionalData(row.CompanyID, row.Key)); err != nil {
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
