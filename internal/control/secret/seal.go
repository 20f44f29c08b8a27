package secret

// Seal encrypts a value that another package keeps in the row with this id.
func (s *Service) Seal(rowID, value string) []byte {
	return s.cipher.Seal(nil, nil, []byte(value), owner("row", rowID))
}

// Open undoes Seal. It fails for another row, and under another master key.
func (s *Service) Open(rowID string, sealed []byte) (value string, ok bool) {
	opened, err := s.cipher.Open(nil, nil, sealed, owner("row", rowID))
	return string(opened), err == nil
}
